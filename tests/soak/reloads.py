"""The config of the daemon that serves the trainers, and good and bad changes to it."""

import json
import signal

from harness import SLOTS, numbered

import slotfeed

from .files import REWRITTEN

CHURN = numbered(20_000).splitlines(keepends=True)
FLAKY = "if ((RANDOM % 3)); then cat; else head -c $((RANDOM * 50)); exit 1; fi"


def configure(site, top=None, **others):
    steady = {"slots": SLOTS, "files": "steady"}
    flow = {"mode": "stream", "pipe_command": FLAKY, "retries": 30, "shuffle_window": 5000}
    datasets = {
        "steady": steady,
        "flow": steady | flow | {"stream_buffer": "256KiB", "max_rank_wait": 0.5},
        "churn": {"slots": SLOTS, "files": "churn"},
        **REWRITTEN,
        "broken": {"slots": SLOTS, "pipe_command": "head -c 99; exit 1", "retries": 1},
        "stalled": {"slots": SLOTS, "pipe_command": "sleep 600 | cat", "timeout": 0.2},
    }
    limits = {"threads": 2, "max_commands": 4, "memory_limit": "512MiB", "idle_timeout": 20}
    draft = site.write("draft", json.dumps(limits | {"datasets": datasets | others} | (top or {})))
    draft.replace(site.config)


def reload_at_random(site, daemon, chance):
    records = chance.randrange(1, len(CHURN))
    site.write("draft", "".join(CHURN[:records])).replace(site.folder / "churn")
    valid = chance.random() < 0.7
    extra = {"like": "churn", "pipe_command": chance.choice(["", "cat"])}
    if valid:
        configure(site, {"threads": chance.randint(1, 6)}, **chance.choice([{}, {"extra": extra}]))
    elif chance.random() < 0.3:
        site.config.write_text(site.config.read_text()[:-9])
    else:
        flaws = [
            {"nonsense": 1},
            {"files": "missing"},
            {"pipe_command": "false"},
            {"slots": SLOTS[1:]},
        ]
        configure(site, extra=extra | chance.choice(flaws))
    if chance.random() < 0.3:
        site.process.send_signal(signal.SIGHUP)
        return "by signal"
    try:
        daemon.reload()
    except (slotfeed.InvalidError, slotfeed.DataError):
        assert not valid
        return "refused"
    assert valid
    assert daemon.find("churn").records == records
    return "applied"
