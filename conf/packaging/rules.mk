# Installing and packaging. The Makefile includes this.
.PHONY: install deb wheel relocatable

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
	ln -sfr '$(TO)/bin/slotfeedd' '$(DESTDIR)$(PYTHONDIR)/slotfeed/bin/'
	$(call tailor,systemd/slotfeed.service,$(TO)/lib/systemd/system)
	$(call copy,644,systemd/slotfeed.socket,$(TO)/lib/systemd/system)
	install -D -m 644 systemd/slotfeed.sysusers '$(TO)/lib/sysusers.d/slotfeed.conf'
	install -D -m 644 daemon/cmd/ctl/completion.bash '$(TO)/share/bash-completion/completions/slotfeedctl'
	ln -sf slotfeedctl '$(TO)/share/bash-completion/completions/slotfeedd'
	$(call tailor,docs/man/slotfeedctl.1,$(TO)/share/man/man1)
	$(call tailor,docs/man/slotfeed-exchange.1,$(TO)/share/man/man1)
	$(call tailor,docs/man/slotfeedd.8,$(TO)/share/man/man8)
	$(call copy,644,$(wildcard docs/*.md docs/*.png),$(TO)/share/doc/slotfeed)
	$(call copy,644,$(filter-out %/slotfeed.json,$(wildcard conf/*.json)),$(TO)/share/slotfeed)
	[ -e '$(DESTDIR)$(SYSCONFDIR)/slotfeed/slotfeed.json' ] || \
	    install -D -m 644 conf/packaging/slotfeed.json '$(DESTDIR)$(SYSCONFDIR)/slotfeed/slotfeed.json'

DIST ?= dist

# What leaves this machine has kernels from CUDA 12, since CUDA 13's need driver 580 and lack Volta.
CUDA_12 ?= $(abspath $(BUILD))/cuda/bin/nvcc
$(abspath $(BUILD))/cuda/bin/nvcc:
	micromamba create --quiet --yes --prefix $(abspath $(BUILD))/cuda --channel conda-forge cuda-nvcc=12.9

deb: all
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory --silent install DESTDIR=$(BUILD)/deb/tree PREFIX=/usr \
	    LIBDIR=/usr/lib/$(shell $(CC) -print-multiarch) PYTHONDIR=/usr/lib/python3/dist-packages
	conf/packaging/deb.sh $(BUILD)/deb/tree $(VERSION) $(DIST)

wheel: all $(VENV)/base.ok
	$(VENV)/bin/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $(DIST) .

# The Python package with slotfeedd, slotfeedctl and, where their run paths look, every library that they
# need but the C library.
RELOCATABLE = $(BUILD)/relocatable/slotfeed

relocatable: all
	rm -rf $(RELOCATABLE)
	$(call copy,644,$(MODULES),$(RELOCATABLE))
	$(call copy,644,$(DECODER),$(RELOCATABLE)/_decoder)
	$(call copy,755,$(EXTENSION_MODULES),$(RELOCATABLE))
	$(call copy,755,$(BUILD)/bin/slotfeedd $(BUILD)/bin/slotfeedctl,$(RELOCATABLE)/bin)
	ldd $(BUILD)/bin/slotfeedd | awk '$$3 ~ /^\// && $$1 !~ /^lib(c|m|dl|rt|pthread)\./ { print $$3 }' | \
	    xargs install -D -m 644 -t $(RELOCATABLE)/lib
