# Installing and packaging. The Makefile includes this.
.PHONY: install deb sdist wheel package relocatable

VERSION := $(shell sed -n 's/.*define SF_VERSION "\(.*\)"/\1/p' lib/include/slotfeed.h)
PREFIX     ?= /usr/local
LIBDIR     ?= $(PREFIX)/lib
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
# Where $(PYTHON) looks under the prefix, or else where an unpatched Python would.
PYTHONDIR  ?= $(shell $(PYTHON) -c 'import site, sys; lib = sys.argv[1] + "/lib"; \
    print(next((p for p in site.getsitepackages() if p.startswith(lib)), \
               lib + "/python%d.%d/site-packages" % sys.version_info[:2]))' '$(PREFIX)')

TO = $(DESTDIR)$(PREFIX)
copy = install -D -m $(1) -t '$(3)' $(2)
tailor = sed -e 's|/usr/bin/slotfeed|$(PREFIX)/bin/slotfeed|; s| /etc/| $(SYSCONFDIR)/|' \
             -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' $(1) | \
         install -D -m 644 /dev/stdin '$(2)/$(notdir $(1))'
# A program's --help, with the sections of docs/man.
man_page = install -d '$(TO)/share/man/man$(2)' && \
           sed 's|@PREFIX@|$(PREFIX)|; s| /etc/| $(SYSCONFDIR)/|' docs/man/$(1).h2m | \
           help2man --no-info --section $(2) --source 'slotfeed $(VERSION)' --include /dev/stdin \
               --help-option '--help | sed s/^usage/Usage/' \
               --output '$(TO)/share/man/man$(2)/$(1).$(2)' $(BUILD)/bin/$(1)
library = install -D $(BUILD)/lib/$(2) '$(DESTDIR)$(LIBDIR)/$(1).so.$(VERSION)' && \
          ln -sf $(1).so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(2)' && ln -sf $(2) '$(DESTDIR)$(LIBDIR)/$(1).so'

install: all
	$(call copy,755,$(BUILD)/bin/*,$(TO)/bin)
	$(call library,libslotfeed,$(SONAME))
	$(call library,libslotfeed-transform,$(TRANSFORM_SONAME))
	$(call copy,644,$(wildcard lib/include/*.h),$(TO)/include)
	$(call tailor,conf/packaging/slotfeed.pc,$(DESTDIR)$(LIBDIR)/pkgconfig)
	$(call tailor,conf/packaging/slotfeed-transform.pc,$(DESTDIR)$(LIBDIR)/pkgconfig)
	$(call copy,644,$(MODULES),$(DESTDIR)$(PYTHONDIR)/slotfeed)
	$(call copy,644,$(DECODER),$(DESTDIR)$(PYTHONDIR)/slotfeed/_decoder)
	$(call copy,755,$(EXTENSION_MODULES),$(DESTDIR)$(PYTHONDIR)/slotfeed)
	install -d '$(DESTDIR)$(PYTHONDIR)/slotfeed/bin'
	ln -sfr '$(TO)/bin/slotfeedd' '$(TO)/bin/slotfeedctl' '$(DESTDIR)$(PYTHONDIR)/slotfeed/bin/'
	$(call tailor,systemd/slotfeed.service,$(TO)/lib/systemd/system)
	$(call copy,644,systemd/slotfeed.socket,$(TO)/lib/systemd/system)
	install -D -m 644 systemd/slotfeed.sysusers '$(TO)/lib/sysusers.d/slotfeed.conf'
	install -D -m 644 daemon/cmd/ctl/completion.bash '$(TO)/share/bash-completion/completions/slotfeedctl'
	ln -sf slotfeedctl '$(TO)/share/bash-completion/completions/slotfeedd'
	$(call man_page,slotfeedd,8)
	$(call man_page,slotfeedctl,1)
	[ ! -e $(BUILD)/bin/slotfeed-exchange ] || { $(call man_page,slotfeed-exchange,1); }
	$(call copy,644,$(wildcard docs/*.md docs/*.png),$(TO)/share/doc/slotfeed)
	$(call copy,644,$(filter-out %/slotfeed.json,$(wildcard conf/*.json)),$(TO)/share/slotfeed)
	[ -e '$(DESTDIR)$(SYSCONFDIR)/slotfeed/slotfeed.json' ] || \
	    install -D -m 644 conf/packaging/slotfeed.json '$(DESTDIR)$(SYSCONFDIR)/slotfeed/slotfeed.json'

DIST ?= dist

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/tree PREFIX=/usr \
	    LIBDIR=/usr/lib/$(shell $(CC) -print-multiarch) PYTHONDIR=/usr/lib/python3/dist-packages
	conf/packaging/deb.sh $(BUILD)/deb/tree $(VERSION) $(DIST)

# ---- The Python package, with the programs, the C libraries and their headers ----

define package_in
	rm -rf $(1)
	$(call copy,644,$(MODULES),$(1))
	$(call copy,644,$(DECODER),$(1)/_decoder)
	$(call copy,644,$(wildcard lib/include/*.h),$(1)/include)
	$(call copy,755,$(EXTENSION_MODULES),$(1))
	$(call copy,755,$(BUILD)/lib/$(SONAME) $(BUILD)/lib/$(TRANSFORM_SONAME),$(1)/lib)
	$(call copy,755,$(BUILD)/bin/*,$(1)/bin)
endef

package: $(PRODUCT)
	$(call package_in,$(BUILD)/package/slotfeed)
	cd $(BUILD)/package/slotfeed && strip --strip-debug *.so bin/* lib/*

# The same with every library that it needs but the C library, where its run paths look.
relocatable: $(PRODUCT)
	$(call package_in,$(BUILD)/relocatable/slotfeed)
	ldd $(BUILD)/bin/slotfeedd | awk '$$3 ~ /^\// && $$1 !~ /^lib(c|m|dl|rt|pthread)\./ { print $$3 }' | \
	    xargs install -D -m 644 -t $(BUILD)/relocatable/slotfeed/lib

# ---- What leaves this machine is built for glibc 2.28, and with CUDA 12: 13's kernels need driver
# 580, and lack Volta. The system gives what conda-forge lacks: FarmHash, and a few headers. ----

TOOLCHAIN ?= $(abspath $(BUILD))/toolchain
PORTABLE  ?= $(BUILD)/portable
portable = $(MAKE) BUILD=$(PORTABLE) NVCC=$(TOOLCHAIN)/bin/nvcc \
    CC='$(TOOLCHAIN)/bin/x86_64-conda-linux-gnu-gcc -isystem $(TOOLCHAIN)/include -idirafter /usr/include' \
    LDFLAGS='-L$(TOOLCHAIN)/lib -Wl,-rpath,$(TOOLCHAIN)/lib -ldl -lrt'

$(TOOLCHAIN)/ok: conf/packaging/toolchain.txt | $(BUILD)/packages.ok
	command -v micromamba >/dev/null || { echo "this needs micromamba, for conda-forge's toolchain"; exit 1; }
	CONDA_OVERRIDE_GLIBC=2.28 micromamba create --quiet --yes --prefix $(@D) --channel conda-forge --file $<
	ln -sf libsystemd.so.0 $(@D)/lib/libsystemd.so
	cp $(shell $(CC) -print-file-name=libfarmhash.a) $(@D)/lib/
	touch $@

$(BUILD)/packaging/ok: conf/packaging/requirements.txt | $(BUILD)/packages.ok
	$(tool_venv)

sdist: $(BUILD)/packaging/ok
	$(BUILD)/packaging/bin/hatchling build --target sdist --directory $(DIST)

wheel: $(TOOLCHAIN)/ok $(BUILD)/packaging/ok
	+$(portable) package
	rm -rf $(PORTABLE)/wheel
	$(PYTHON) conf/packaging/notices.py $(TOOLCHAIN) $(PORTABLE)/package/slotfeed
	SLOTFEED_PACKAGE=$(PORTABLE)/package/slotfeed \
	    $(BUILD)/packaging/bin/hatchling build --target wheel --directory $(PORTABLE)/wheel >/dev/null
	PATH=$(abspath $(BUILD))/packaging/bin:$$PATH auditwheel repair --plat manylinux_2_28_x86_64 --only-plat \
	    --wheel-dir $(DIST) $(PORTABLE)/wheel/*.whl 2>$(PORTABLE)/wheel/log || { cat $(PORTABLE)/wheel/log; exit 1; }
	ls $(DIST)/slotfeed-$(VERSION)-*.whl
