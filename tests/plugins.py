"""Parser plug-ins, compiled as a user would."""

import subprocess

from harness import ROOT

HEAD = (
    "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n#include <slotfeed_plugin.h>\n"
)


def build(site, source):
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-w",
        f"-I{ROOT}/lib/include",
        "-xc",
        "-",
        "-o",
        "lib it's.so",
    ]
    subprocess.run(command, input=source, text=True, check=True, cwd=site.folder)
    return {"format": "plugin", "plugin": "lib it's.so"}


def by_line(site, body, version="SF_PLUGIN_VERSION"):
    """`body` runs before each line's number goes into the only slot."""
    source = f"""{HEAD}
        static const char *parse(sf_plugin_host *host, char *line, size_t length) {{
            uint64_t id = atoi(line); {body};
            host->add(host, 0, &id, 1); host->end_record(host); return NULL;
        }}
        const sf_plugin slotfeed_plugin = {{{version}, NULL, parse}};"""
    return build(site, source) | {"slots": [{"name": "n"}]}
