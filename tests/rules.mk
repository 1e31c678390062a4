# Tests, linters, benchmarks and the GPU bundle. The Makefile includes this.
.PHONY: demo test test-programs test-quick test-smoke test-all test-unit test-asan test-tsan test-peers test-packages \
        test-releases test-levels soak fuzz fuzzers tidy lint format bench gpu-bundle

# ---- Python: .venv holds the tools, and finds the package in build/python ----

PIP = $(VENV)/bin/pip install --quiet --disable-pip-version-check
RUN = PYTHONPATH=$(abspath $(BUILD)/python):$(CURDIR)/tests SLOTFEED_BUILD=$(abspath $(BUILD))
PYTEST = $(RUN) $(VENV)/bin/python -m pytest -q
# Tests often wait, so there is one more job than there are cores.
JOBS = $$(($$(nproc) + 1))

$(VENV)/numpy.ok: | $(BUILD)/packages.ok
	$(PYTHON) -m venv $(VENV)
	$(PIP) numpy tqdm
	$(VENV)/bin/python -c 'import site; print("$(CURDIR)/build/python", file=open(site.getsitepackages()[0] + "/slotfeed.pth", "w"))'
	touch $@

$(VENV)/base.ok: tests/requirements.txt $(VENV)/numpy.ok
	$(PIP) -r $<
	touch $@

# TorchRec asks for FBGEMM's CUDA build, which does not load without a driver.
$(VENV)/peers.ok: tests/peers/requirements.txt $(VENV)/base.ok
	$(PIP) -r $<
	$(PIP) --no-deps torchrec==1.9.2
	touch $@

$(BUILD)/testing.ok: setup.sh | $(BUILD)/packages.ok
	./setup.sh --no-sudo test
	touch $@

$(BUILD)/tools.ok: setup.sh | $(BUILD)/testing.ok
	./setup.sh --no-sudo all
	touch $@

demo: all $(VENV)/numpy.ok
	$(RUN) $(VENV)/bin/python docs/examples/demo.py

# ---- Tests ----

UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_SUPPORT = $(call objects,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
$(call objects,tests/unit): | $(BUILD)/testing.ok
HOST_DRIVER = $(BUILD)/tests/driver/libcuda.so.1

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(TEST_SUPPORT) $(CLIENT)
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(ENGINE_LIBS) $$(pkg-config --libs check)

$(BUILD)/tests/test_daemon_%: $(BUILD)/obj/tests/unit/test_daemon_%.o $(TEST_SUPPORT) \
                              $(filter-out $(BUILD)/obj/daemon/cmd/%,$(DAEMON))
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(DAEMON_LIBS) $$(pkg-config --libs check)

# Static TLS: GCC 12's sanitizers misjudge a dlopened library's dynamic TLS block when it lies 16
# bytes into a page, as one in 256 does, and then crash.
$(BUILD)/obj/tests/gpu/host_driver/%.o: CPPFLAGS += -ftls-model=initial-exec
# Its kernels call it at each load and store, as Linux's own AddressSanitizer has them do.
$(BUILD)/obj/tests/gpu/host_driver/kernels.o: SANITIZER = -fsanitize=kernel-address -fno-strict-aliasing \
    --param asan-instrumentation-with-call-threshold=0
$(HOST_DRIVER): $(call objects,tests/gpu/host_driver lib/plan/order.c)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,libcuda.so.1 -Wl,-Bsymbolic $^ -o $@

$(BUILD)/tests/sum_ids: $(BUILD)/obj/docs/examples/sum_ids.o $(BUILD)/lib/libslotfeed.so
	@mkdir -p $(@D)
	$(LINK) $< -o $@ -L$(BUILD)/lib -lslotfeed

$(BUILD)/tests/serve: $(BUILD)/obj/docs/examples/serve.o $(BUILD)/lib/libslotfeed-transform.so
	@mkdir -p $(@D)
	$(LINK) $< -o $@ -L$(BUILD)/lib -lslotfeed-transform -lslotfeed

# The programs once more, with every call that can run out of something going through faults.c.
FAULTS = $(BUILD)/obj/tests/faults/faults.o
WRAP = $(shell awk -F ', *' '/^FAULTY/ { print "-Wl,--wrap=" $$2 }' tests/faults/faults.c)

$(BUILD)/tests/faulty-slotfeedd: $(DAEMON) $(FAULTS)
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(WRAP) $(DAEMON_LIBS)

$(BUILD)/tests/faulty-slotfeedctl: $(CTL) $(FAULTS)
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(WRAP) $(DAEMON_LIBS)

# slotfeed-exchange once more, with traps in its calls to MPI. It is never sanitized, as MPI is not.
$(BUILD)/obj/tests/faults/traps.o $(BUILD)/obj/tests/bench/alltoall.o: CPPFLAGS += $(MPI_INCLUDE)
$(BUILD)/tests/trapped-exchange: $(BUILD)/obj/tests/faults/traps.o | exchange
	@mkdir -p $(@D)
	@$(LINK) $< $(EXCHANGE) -o $@ $(MPI_LIBS)
$(BUILD)/tests/trapped-exchange: $(wildcard daemon/cmd/exchange/*.[ch]) $(CLIENT)

# slotfeedd once more, with each file of tests/extension and the registry line that it asks for.
# A registry is included by its path, so a longer copy that comes first takes its place.
EXTENSIONS = $(wildcard tests/extension/*.c)
EXTENDED = $(BUILD)/extended
REGISTRIES = $(shell sed -n 's|^ \*     \(.*\)\.def: .*|\1|p' $(EXTENSIONS) /dev/null)

$(EXTENDED)/%.def: %.def $(EXTENSIONS)
	@mkdir -p $(@D)
	@sed -n 's|^ \*     $<: \(.*)\).*|\1|p' $(EXTENSIONS) | cat $< - >$@

$(EXTENDED)/%.o: %.c $(EXTENDED)/%.def $(BUILD)/obj/%.o
	@$(subst $(INCLUDES),-I$(EXTENDED) -I$(EXTENDED)/lib $(INCLUDES),$(COMPILE)) -c $< -o $@

$(BUILD)/tests/extended-slotfeedd: $(REGISTRIES:%=$(EXTENDED)/%.o) $(EXTENSIONS:%.c=$(BUILD)/obj/%.o) \
                                   $(filter-out $(REGISTRIES:%=$(BUILD)/obj/%.o),$(DAEMON))
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(DAEMON_LIBS)

HELPERS = $(addprefix tests/,sum_ids serve driver/libcuda.so.1 faulty-slotfeedd faulty-slotfeedctl \
                             extended-slotfeedd)
TEST_PROGRAMS = all $(UNIT_TESTS) $(addprefix $(BUILD)/,$(HELPERS) tests/generate) \
                $(if $(shell pkg-config --exists mpi-c && echo yes),$(BUILD)/tests/trapped-exchange)

$(BUILD)/tests/%.run: $(BUILD)/tests/%
	@CK_VERBOSITY=normal $(EMULATOR) $<

# Every level of lib/simd on any machine: in plain C through SIMDe, and built for AArch64.
LEVEL_TESTS = test_simd test_parser
ARM = $(BUILD)/aarch64
ARM_LIBRARIES = $(abspath $(ARM))/usr/lib/aarch64-linux-gnu

$(BUILD)/obj/emulated/%.o: %.c
	@mkdir -p $(@D)
	$(subst $(INCLUDES),-Itests/emulated $(INCLUDES),$(COMPILE)) -O1 -g0 -Wno-psabi -c $< -o $@

$(BUILD)/tests/emulated/%: $(BUILD)/obj/tests/unit/%.o $(TEST_SUPPORT) \
                           $(patsubst %.c,$(BUILD)/obj/emulated/%.o,$(wildcard lib/simd/*.c)) $(CLIENT)
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(ENGINE_LIBS) $$(pkg-config --libs check)

$(ARM)/packages.ok: tests/emulated/arm64_libraries.sh $(BUILD)/tools.ok
	$< $(ARM) && touch $@

test-levels: $(LEVEL_TESTS:%=$(BUILD)/tests/emulated/%.run) $(ARM)/packages.ok
	@$(MAKE) BUILD=$(ARM) CC=aarch64-linux-gnu-gcc CFLAGS=-O1 NVCC= WERROR=-Werror \
	    LDFLAGS='-L$(ARM_LIBRARIES) -Wl,-rpath,$(ARM_LIBRARIES)' EMULATOR='qemu-aarch64 -L /usr/aarch64-linux-gnu' \
	    $(LEVEL_TESTS:%=$(ARM)/tests/%.run)

test-unit: $(UNIT_TESTS:%=%.run)

test-quick: test-smoke test-unit

test-smoke: all $(BUILD)/tests/extended-slotfeedd $(VENV)/base.ok
	$(PYTEST) $(wildcard tests/e2e/test_extension_*.py) \
	    $(call e2e,layers rules)

test-programs: $(TEST_PROGRAMS)

# In a make of its own, which sees the MPI that may just have been installed.
test: $(BUILD)/testing.ok $(VENV)/base.ok
	@$(MAKE) test-programs
	@$(MAKE) test-unit
	$(PYTEST) tests/e2e -m 'not timed' --numprocesses $(JOBS) --maxprocesses 8 --dist loadfile
	$(PYTEST) tests/e2e -m timed

test-peers: $(TEST_PROGRAMS) relocatable $(VENV)/peers.ok
	$(PYTEST) tests/peers

SUDO = $(if $(filter 0,$(shell id -u)),,sudo)
$(BUILD)/root.ok: $(BUILD)/tools.ok
	$(SUDO) rm -rf $(BUILD)/root
	$(SUDO) debootstrap --variant=minbase --include=python3-venv,systemd,dbus bookworm $(BUILD)/root \
	    >$(BUILD)/root.log 2>&1 || { tail $(BUILD)/root.log; exit 1; }
	touch $@

test-packages: all $(VENV)/base.ok $(BUILD)/root.ok
	$(PYTEST) tests/packages

# Another commit, built from git's history with the compiler flags $(1). Its own setup.sh is not run.
define build_commit
	rm -rf $(@D) && mkdir -p $(@D)/build
	git archive --output $(@D)/tree.tar $* && tar -xmf $(@D)/tree.tar -C $(@D) && rm $(@D)/tree.tar
	touch $(@D)/build/packages.ok
	+$(MAKE) -C $(@D) BUILD=build NVCC= WERROR= CFLAGS='$(1)' >/dev/null
	touch $@
endef

$(BUILD)/releases/%/built.ok: | $(BUILD)/packages.ok
	$(call build_commit,-O0 -g)

RELEASES = $(patsubst %,$(BUILD)/releases/%/built.ok,$(shell grep '^[0-9a-f]' tests/releases/commits.txt))

# Some of a release's examples need PyTorch.
test-releases: $(TEST_PROGRAMS) $(RELEASES) $(VENV)/peers.ok $(BUILD)/tools.ok
	$(PYTEST) tests/releases

soak: all $(VENV)/base.ok
	$(RUN) $(VENV)/bin/python -m soak $(SOAK)

# Python cannot host a sanitizer's runtime well, so it keeps the plain extension, and the daemon,
# slotfeedctl, the C example and the unit tests are what run sanitized.
# A report needs only line numbers, and full debug information is a third of the time to build.
SANITIZED_CFLAGS ?= -O1 -g1
SANITIZED_PROGRAMS = bin/slotfeedd bin/slotfeedctl $(HELPERS)
sanitized = $(MAKE) BUILD=$(BUILD)/$(1) GPU_ARCHS=90 SANITIZE=$(2) CFLAGS='$(SANITIZED_CFLAGS)' \
            $(addprefix $(BUILD)/$(1)/,$(SANITIZED_PROGRAMS)) test-unit && \
            SLOTFEED_SANITIZED=$(abspath $(BUILD)/$(1)) $(PYTEST) $(3)

ASAN_TESTS ?= tests/e2e
TSAN_TESTS ?= tests/e2e --ignore tests/e2e/test_faults.py

test-asan: $(TEST_PROGRAMS) $(VENV)/base.ok
	+$(call sanitized,asan,address$(comma)undefined,$(ASAN_TESTS))

test-tsan: $(TEST_PROGRAMS) $(VENV)/base.ok
	+$(call sanitized,tsan,thread,$(TSAN_TESTS))

# Whole, the sanitizers take half an hour. So here ASan skips the tests that are only about size,
# Python code or slotfeed-exchange, TSan takes those in which threads meet, and both take two cases
# of each test.
e2e = $(patsubst %,tests/e2e/test_%.py,$(1))
test-all: export ASAN_TESTS = tests/e2e --two-cases $(addprefix --ignore ,$(call e2e,large_configs \
                              many_files demo launchers layers manual open loader))
test-all: export TSAN_TESTS = $(call e2e,passes reader streams remote cache grouping keys tables \
                                         working_sets walks device observing log splits joins \
                                         negatives groups disk_faults mix stream_files) --two-cases

# Parts run side by side, the longest first, and each prints when it has ended.
test-all: $(TEST_PROGRAMS) $(VENV)/peers.ok $(BUILD)/tools.ok
	@$(MAKE) --output-sync=recurse -j$(JOBS) SOAK='--events 300' \
	    test-peers test-asan test-packages test-tsan fuzz test-releases test-levels soak
comma = ,

# ---- Fuzzers. What they find goes to $(BUILD)/fuzz; FUZZ=-max_total_time=600 runs each longer ----

FUZZERS = $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ ?= -seed=1 -runs=30000 -max_total_time=10

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/tests/fuzz/support.o \
                 $(filter-out %/main.o,$(DAEMON))
	@$(LINK) -fsanitize=fuzzer $^ -o $@ $(DAEMON_LIBS)

$(BUILD)/fuzz_export: $(BUILD)/obj/tests/fuzz/fuzz_export.o $(BUILD)/obj/tests/fuzz/support.o \
                      $(filter-out %/main.o $(ARCHIVE),$(DAEMON)) $(call objects,lib/client) $(SERVING)
	@$(LINK) -fsanitize=fuzzer $^ -o $@ $(DAEMON_LIBS)

fuzzers: $(addprefix $(BUILD)/,$(FUZZERS))

# The allocation limit is just above the 2 GiB window that a zstd archive may ask for.
fuzz: all $(VENV)/base.ok $(BUILD)/tools.ok
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=clang NVCC= CFLAGS='$(SANITIZED_CFLAGS)' \
	    SANITIZE=fuzzer-no-link,address,undefined fuzzers
	$(RUN) $(VENV)/bin/python tests/fuzz/seeds.py $(BUILD)/fuzz/corpus
	@cd $(BUILD)/fuzz && for each in $(FUZZERS); do \
	    ./$$each -malloc_limit_mb=2100 $(FUZZ) corpus/$$each >$$each.log 2>&1 || { tail -n 60 $$each.log; exit 1; }; \
	    echo "$$each: $$(tail -n 1 $$each.log)"; \
	done

# ---- Linters ----

STRICT ?= $(BUILD)/strict
# How far the analyzer explores each function. This is its own default, and most of lint's time.
TIDY_NODES ?= 225000
SOURCES = $(shell find daemon docs gpu lib proto tests -name '*.[ch]' -o -name '*.cu')
TIDIED = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(SOURCES)))

$(BUILD)/tidy/%.ok: % .clang-tidy tests/.clang-tidy $(filter %.h,$(SOURCES)) $(MESSAGES) | $(BUILD)/tools.ok
	@clang-tidy --quiet $< -- $(LANGUAGE) $(PYTHON_INCLUDE) $(MPI_INCLUDE) \
	    -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES) 2>/dev/null
	@mkdir -p $(@D) && touch $@

tidy: $(TIDIED)

lint: tidy $(VENV)/base.ok
	@clang-format --dry-run --Werror $(SOURCES)
	@$(MAKE) BUILD=$(STRICT) WERROR=-Werror strict >/dev/null
	$(VENV)/bin/python tests/layers.py
	$(VENV)/bin/ruff check --quiet
	$(VENV)/bin/ruff format --quiet --check
	$(VENV)/bin/mypy
	shellcheck setup.sh .ci/run tests/*/*.sh conf/packaging/*.sh daemon/cmd/ctl/*.bash

# What `lint` builds in $(STRICT), with warnings as errors.
.PHONY: strict
strict: $(TEST_PROGRAMS) $(BUILD)/tests/drain $(BUILD)/tests/transform $(call objects,tests/fuzz)

format: $(VENV)/base.ok $(BUILD)/tools.ok
	@clang-format -i $(SOURCES)
	$(VENV)/bin/ruff check --quiet --fix-only
	$(VENV)/bin/ruff format --quiet

# ---- Benchmarks ----

$(BUILD)/tests/generate: $(BUILD)/obj/tests/bench/generate.o
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ -lm

$(BUILD)/tests/drain: $(BUILD)/obj/tests/bench/drain.o $(CLIENT)
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(ENGINE_LIBS)

$(BUILD)/tests/transform: $(BUILD)/obj/tests/bench/transform.o $(BUILD)/lib/libslotfeed-transform.so
	@mkdir -p $(@D)
	@$(LINK) $< -o $@ -L$(BUILD)/lib -lslotfeed-transform -lslotfeed

$(BUILD)/tests/alltoall: $(BUILD)/obj/tests/bench/alltoall.o
	@mkdir -p $(@D)
	@$(LINK) $^ -o $@ $(MPI_LIBS)

$(VENV)/bench.ok: tests/bench/requirements.txt $(VENV)/peers.ok
	$(PIP) -r $<
	touch $@

# torch-cluster and pyg-lib have builds only on conda-forge, for a PyTorch of their own.
GRAPH_PYTHON ?= $(VENV)/graph-peers/bin/python
$(VENV)/graph-peers/bin/python: | $(VENV)/base.ok
	micromamba create --quiet --yes --prefix $(abspath $(VENV))/graph-peers --channel conda-forge \
	    python=3.11 numpy 'pytorch=*=cpu*' pytorch_cluster=1.6.3 pyg-lib=0.4.0

# Apart from the other frameworks, so that their pins need not agree, but for PyTorch.
$(VENV)/loaders.ok: tests/bench/loaders.txt $(VENV)/peers.ok
	$(PYTHON) -m venv $(VENV)/loaders
	echo $(abspath $(VENV))/lib/python*/site-packages >$$(echo $(VENV)/loaders/lib/python*/site-packages)/peers.pth
	$(VENV)/loaders/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

$(BUILD)/baselines/%/built.ok: | $(BUILD)/packages.ok
	$(call build_commit,$(CFLAGS))

# `BENCH="--against COMMIT"` is `AGAINST=COMMIT`.
BENCH_FLAGS = $(subst --against ,--against=,$(BENCH))
AGAINST ?= $(patsubst --against=%,%,$(filter --against=%,$(BENCH_FLAGS)))
for_part = $(if $(filter --all $(1),$(BENCH)),$(2))

ifneq ($(AGAINST),)
BASELINE := $(BUILD)/baselines/$(or $(shell git rev-parse --verify --quiet '$(AGAINST)^{commit}'),\
                                    $(error AGAINST: '$(AGAINST)' is not a commit))
bench: all $(BUILD)/tests/generate $(BASELINE)/built.ok $(VENV)/base.ok
	$(RUN) $(VENV)/bin/python -m bench.compare $(BASELINE)/build $(filter-out --against=%,$(BENCH_FLAGS))
else
bench: all $(addprefix $(BUILD)/tests/,generate drain transform alltoall) $(VENV)/bench.ok \
       $(call for_part,graphs,$(GRAPH_PYTHON)) \
       $(call for_part,disk,$(VENV)/loaders.ok)
	$(RUN) SLOTFEED_GRAPH_PYTHON=$(GRAPH_PYTHON) SLOTFEED_TENSORFLOW_PYTHON=$(VENV)/bin/python \
	    SLOTFEED_LOADERS_PYTHON=$(VENV)/loaders/bin/python $(VENV)/bin/python -m bench $(BENCH)
endif

gpu-bundle: $(TOOLCHAIN)/ok
	+$(portable) relocatable $(PORTABLE)/tests/generate $(PORTABLE)/tests/driver/libcuda.so.1
	tests/gpu/bundle.sh $(PORTABLE) $(BUILD)/gpu-bundle
