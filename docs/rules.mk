# The manual as a site. The Makefile includes this.
.PHONY: docs

$(BUILD)/mkdocs/ok: docs/site/requirements.txt | $(BUILD)/packages.ok
	$(tool_venv)

docs: $(BUILD)/mkdocs/ok
	$(BUILD)/mkdocs/bin/mkdocs build --strict --config-file docs/site/mkdocs.yml \
	    --site-dir $(abspath $(BUILD))/site 2>$(BUILD)/mkdocs/log || { cat $(BUILD)/mkdocs/log; exit 1; }
	echo "python3 -m http.server --bind 127.0.0.1 --directory $(BUILD)/site    shows the manual, with its search"
