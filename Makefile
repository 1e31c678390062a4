# make              programs in build/bin, libslotfeed in build/lib, the package in build/python
# make demo         trains a small model through a daemon
# make test-quick   the unit tests and a few real daemons, in seconds
# make test         needs no GPU, framework or outside data
# make test-all     sanitizers, fuzzers, packages, frameworks, and the files in $SLOTFEED_TEST_DATA
# make install      takes PREFIX and DESTDIR; `make deb`, `wheel` and `sdist` leave packages in dist/
# make docs | lint | format | bench | soak | fuzz | gpu-bundle | clean
# V=1 shows each command.

BUILD  ?= build
VENV   ?= .venv
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
NVCC   ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CFLAGS ?= -O3 -g

MAKEFLAGS += --no-builtin-rules --no-print-directory $(if $(V),,--silent) $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all exchange clean

WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes -Wvla \
           -Wformat=2 -Wno-unused-parameter $(WERROR)
INCLUDES = -I. -Ilib -Ilib/include -isystem $(BUILD)/proto
LANGUAGE = -std=c11 -D_GNU_SOURCE $(INCLUDES)
PYTHON_INCLUDE = -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
ifdef SANITIZE
SANITIZER = -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer -DSF_SANITIZED
endif
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fvisibility=hidden -pthread $(SANITIZER) \
          $(CPPFLAGS) $(CFLAGS) -MMD -MP
# Where a relocated build keeps the libraries that it brings along. Only the old kind of run path
# also serves those libraries' own.
LINK = $(CC) -pthread $(SANITIZER) $(CFLAGS) $(LDFLAGS) \
       -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib:$$ORIGIN/lib'

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(sort $(shell find $(1) -name '*.[cS]'))))
MESSAGES = $(patsubst proto/%.proto,$(BUILD)/proto/%.pb-c.c,$(wildcard proto/*.proto))
# A program takes from the archive what it calls: all of lib/ but the client, with proto/ and gpu/.
ARCHIVE = $(BUILD)/obj/engine.a
ENGINE = $(call objects,$(filter-out lib/client lib/python,$(wildcard lib/*)) proto) \
         $(filter-out %/abi_check.o,$(call objects,gpu)) $(MESSAGES:$(BUILD)/%.c=$(BUILD)/obj/%.o)
ENGINE_LIBS = -lisal -lzstd -lfarmhash -lprotobuf-c -lm
CLIENT = $(call objects,lib/client) $(ARCHIVE)
DAEMON = $(call objects,$(filter-out daemon/cmd daemon/serving,$(wildcard daemon/*)) daemon/cmd/slotfeedd) $(ARCHIVE)
CTL    = $(call objects,daemon/cmd/ctl daemon/core/to_json.c) $(CLIENT)
EXCHANGE = $(call objects,daemon/cmd/exchange) $(CLIENT)
# Serving takes from these archives what it calls, and so only the libraries which that needs.
SERVING = $(BUILD)/obj/daemon/serving/transformer.o $(BUILD)/obj/serving.a $(ARCHIVE)
SERVING_LIBS = -Wl,--as-needed,--exclude-libs,ALL -ljansson $(ENGINE_LIBS)
MPI_INCLUDE = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags mpi-c))
MPI_LIBS = $(shell pkg-config --libs mpi-c) -lprotobuf-c -lm
DAEMON_LIBS = -luv -ljansson -lsystemd -lmicrohttpd $(ENGINE_LIBS)

SONAME  = libslotfeed.so.0
TRANSFORM_SONAME = libslotfeed-transform.so.0
PACKAGE = $(BUILD)/python/slotfeed
EXTENSION_MODULES = $(PACKAGE)/_native.abi3.so $(PACKAGE)/_serving.abi3.so
MODULES = $(patsubst lib/python/%,$(BUILD)/python/%,$(wildcard lib/python/slotfeed/*.py*)) \
          $(PACKAGE)/py.typed
DECODER = $(patsubst lib/python/%,$(BUILD)/python/%,$(wildcard lib/python/slotfeed/_decoder/*.py))

PRODUCT = $(PACKAGE)/bin/slotfeedd $(PACKAGE)/bin/slotfeedctl $(BUILD)/lib/libslotfeed.so \
          $(BUILD)/lib/libslotfeed-transform.so $(MODULES) $(DECODER) $(EXTENSION_MODULES)

all: $(PRODUCT) $(BUILD)/bin/slotfeedd $(BUILD)/bin/slotfeedctl exchange

$(ARCHIVE): $(ENGINE)
	@rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/bin/slotfeedd: $(DAEMON)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ $(DAEMON_LIBS)

$(BUILD)/bin/slotfeedctl: $(CTL)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ -ljansson $(ENGINE_LIBS)

# Only once setup.sh has run is it known whether there is an MPI.
exchange: $(filter-out $(BUILD)/obj/daemon/%,$(EXCHANGE))
	@! pkg-config --exists mpi-c || $(MAKE) $(PACKAGE)/bin/slotfeed-exchange

$(BUILD)/bin/slotfeed-exchange: $(EXCHANGE)
	@mkdir -p $(@D)
	$(LINK) $^ -o $@ $(MPI_LIBS)

$(BUILD)/lib/libslotfeed.so: $(CLIENT)
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(SONAME) $^ -o $(@D)/$(SONAME) -lprotobuf-c
	ln -sf $(SONAME) $@

$(PACKAGE)/_native.abi3.so: $(call objects,lib/python/native) $(CLIENT)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@ -lprotobuf-c

$(BUILD)/obj/serving.a: $(call objects,daemon/serving daemon/config)
	@rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/lib/libslotfeed-transform.so: $(SERVING) $(BUILD)/lib/libslotfeed.so
	$(LINK) -shared -Wl,-soname,$(TRANSFORM_SONAME) $(SERVING) -o $(@D)/$(TRANSFORM_SONAME) \
	    -L$(@D) -lslotfeed $(SERVING_LIBS)
	ln -sf $(TRANSFORM_SONAME) $@

$(PACKAGE)/_serving.abi3.so: $(call objects,lib/python/serving lib/python/native/common.c lib/client) $(SERVING)
	@mkdir -p $(@D)
	$(LINK) -shared $^ -o $@ $(SERVING_LIBS)

$(PACKAGE)/bin/%: $(BUILD)/bin/%
	install -D $< $@

$(BUILD)/python/%: lib/python/%
	@install -D -m 644 $< $@

$(BUILD)/obj/daemon/cmd/exchange/%.o: CPPFLAGS += $(MPI_INCLUDE)
$(BUILD)/obj/lib/python/%.o: CPPFLAGS += $(PYTHON_INCLUDE)
$(BUILD)/obj/%.o: %.c | $(MESSAGES)
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/lib/source/python_zip.o: lib/source/python_zip.S $(DECODER) | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	@cd $(PACKAGE) && $(PYTHON) -c 'import sys, zipfile; \
	    z = zipfile.ZipFile(sys.argv[1], "w"); \
	    [z.writestr(zipfile.ZipInfo(name), open(name, "rb").read()) for name in sys.argv[2:]]; \
	    z.close()' $(abspath $(@:.o=.zip)) $(DECODER:$(PACKAGE)/%=%)
	$(CC) -DSF_PYTHON_ZIP='"$(@:.o=.zip)"' -c $< -o $@

$(BUILD)/obj/proto/%.pb-c.o: $(BUILD)/proto/%.pb-c.c
	@mkdir -p $(@D)
	$(COMPILE) -w -c $< -o $@

$(BUILD)/proto/%.pb-c.c: proto/%.proto | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	protoc-c --proto_path=proto --c_out=$(@D) $<

$(BUILD)/packages.ok: setup.sh
	./setup.sh --no-sudo
	echo "building in $(BUILD)/, which takes a minute or two"
	@mkdir -p $(@D) && touch $@

# ---- Kernels. Without nvcc the image is empty, and GPU batches are packed on the CPU. ----

# Every architecture that this nvcc knows from Volta on, and PTX for those after it.
GPU_ARCHS ?= $(shell $(NVCC) --list-gpu-code | awk -F _ '$$2 >= 70 { print $$2 }' | sort -n)
FATBIN = $(if $(NVCC),$(BUILD)/gpu/kernels.fatbin)

$(BUILD)/gpu/kernels.fatbin: gpu/kernels.cu gpu/abi_check.cu lib/buffer/driver.h | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	@$(NVCC) -std=c++17 -Wno-deprecated-gpu-targets -Ilib -ptx gpu/abi_check.cu -o /dev/null
	$(NVCC) -fatbin -O3 -lineinfo -Xfatbin -compress-all -Wno-deprecated-gpu-targets \
	    $(if $(WERROR),-Werror all-warnings) -I. -Ilib -Ilib/include -Xcompiler -idirafter,/usr/include \
	    $(foreach a,$(GPU_ARCHS),-gencode arch=compute_$(a),code=sm_$(a)) \
	    $(foreach a,$(lastword $(GPU_ARCHS)),-gencode arch=compute_$(a),code=compute_$(a)) \
	    -MMD -MP -MF $@.d -MT $@ $< -o $@

$(BUILD)/obj/gpu/image.o: gpu/image.S $(FATBIN) | $(BUILD)/packages.ok
	@mkdir -p $(@D)
	$(CC) $(if $(FATBIN),-DSF_FATBIN='"$(FATBIN)"') -c $< -o $@

# A recipe: a virtual environment beside the target, with the requirements that it depends on.
define tool_venv
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
endef

clean:
	rm -rf $(BUILD)

include conf/packaging/rules.mk
-include docs/rules.mk
-include tests/rules.mk
-include $(shell find $(BUILD)/obj $(BUILD)/gpu -name '*.d' 2>/dev/null)
