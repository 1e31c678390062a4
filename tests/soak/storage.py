"""A daemon with a cache and a table that saves itself, on a disk that can be made full."""

import contextlib
import os
import resource
import shutil
import subprocess
import time

import numpy as np
from harness import SLOTS

import slotfeed

from .files import OLD, TEXT, are, checked_numbers
from .trainers import kill, spawn

KEYS, WIDTH = 5000, 4


class Disk:
    """A small tmpfs. Where none can be mounted, a limit on the size of the daemon's files."""

    def __init__(self, site, stack):
        self.site, self.folder = site, site.folder / "disk"
        self.folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", self.folder]
        self.is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
        if self.is_mounted:
            stack.callback(subprocess.run, ["umount", "--lazy", self.folder], check=True)

    @contextlib.contextmanager
    def with_room_for(self, size):
        with contextlib.ExitStack() as stack:
            if self.is_mounted:
                filler = self.folder / "filler"
                stack.callback(filler.unlink)
                with filler.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.folder).free - size)
            else:
                limit = self.site.process.pid, resource.RLIMIT_FSIZE
                before = resource.prlimit(*limit)
                stack.callback(resource.prlimit, *limit, before)
                resource.prlimit(*limit, (size, before[1]))
            yield


def commit(daemon, around_end=None):
    with daemon.begin_pass("keys") as working:
        working.rows += 1
        with around_end or contextlib.nullcontext():
            working.end()


def value_of(table):
    """Every row is there, and all hold the same number."""
    keys, rows = table.items()
    assert np.array_equal(np.sort(keys), np.arange(KEYS)) and (rows == rows[0, 0]).all()
    return int(rows[0, 0])


class Storage:
    """Each commit adds 1 to every row, so every row must equal `commits`."""

    def __init__(self, site, chance, stack):
        self.site, self.chance, self.disk = site, chance, Disk(site, stack)
        site.write("records", TEXT[OLD])
        site.write("keys", "".join(f"1 {key}\n" for key in range(KEYS)))
        datasets = {
            "cached": {"slots": SLOTS, "cache": "disk/cache"},
            "keys": {"slots": [{"name": "key"}], "files": "keys", "table": "saved"},
        }
        saved = {"width": WIDTH, "file": "disk/saved.rows", "save_on": ["stop", "commit"]}
        site.configure(
            top={"datasets": datasets, "tables": {"saved": saved, "copy": {"width": WIDTH}}}
        )
        self.daemon = site.start()
        stack.callback(site.stop)
        commit(self.daemon)
        self.commits = 1

    # ---- Kills ----

    @contextlib.contextmanager
    def training(self):
        """A trainer commits until the block ends. One commit may land without its answer."""
        reading, writing = os.pipe()

        def train(site, chance):
            daemon = slotfeed.connect(site.socket)
            while True:
                commit(daemon)
                os.write(writing, b".")

        trainer = spawn(train, self.site, self.chance)
        os.close(writing)
        try:
            time.sleep(self.chance.uniform(0, 0.04))
            yield
        finally:
            kill(trainer)
        with open(reading, "rb") as answers:
            self.commits += len(answers.read())

    def settle_last_commit(self):
        self.daemon.begin_pass("keys").abandon()  # Waits for a pass that is still open.
        found = value_of(self.daemon.table("saved"))
        assert found in (self.commits, self.commits + 1), (found, self.commits)
        was_answered, self.commits = found == self.commits, found
        return "between commits" if was_answered else "within a commit"

    def kill_committer(self):
        with self.training():
            pass
        return self.settle_last_commit()

    def kill_daemon(self):
        if self.chance.random() < 0.2:
            self.daemon.table("saved").add(np.arange(KEYS), np.ones((KEYS, WIDTH)))
            self.commits += 1
            self.site.stop()
            self.daemon = self.site.start()
            assert value_of(self.daemon.table("saved")) == self.commits
            return "stopped with changes"
        with self.training():
            self.site.kill()
        self.daemon.close()
        self.daemon = self.site.start()
        return self.settle_last_commit()

    # ---- Full disks ----

    def saved_value(self):
        copy = self.daemon.table("copy")
        copy.load(self.disk.folder / "saved.rows")
        return value_of(copy)

    def fill_disk_under_table(self):
        table = self.daemon.table("saved")
        table.save()
        room = self.chance.randrange(2 * (self.disk.folder / "saved.rows").stat().st_size)
        last_saved = self.commits = self.commits + 1
        try:
            commit(self.daemon, self.disk.with_room_for(room))
        except slotfeed.Error as error:
            assert "not saved" in str(error), error
            last_saved -= 1
        assert (value_of(table), self.saved_value()) == (self.commits, last_saved)
        return "saved" if last_saved == self.commits else "last save kept"

    def load(self):
        return self.daemon.load("cached", self.site.folder / "records")

    def check(self, loaded):
        with self.daemon.reader(loaded, 4096) as reader:
            assert are(list(map(checked_numbers, reader)), OLD)

    def fill_disk_under_cache(self):
        self.daemon.release("cached", wait=True)
        shutil.rmtree(self.disk.folder / "cache", ignore_errors=True)
        with self.disk.with_room_for(self.chance.randrange(len(TEXT[OLD]))):
            first = self.load()
        self.check(first)
        self.check(self.load())
        return "cached" if first.describe()["cache"]["written"] else "not cached"

    # ---- Damage ----

    def damage_entry(self):
        """The pass fails or goes on, but serves no wrong record, and the next load is whole."""
        self.load()
        hit, served, outcome = self.load(), [], "went on"
        (entry,) = (self.disk.folder / "cache").glob("*.blocks")
        place = self.chance.randrange(entry.stat().st_size)
        with self.daemon.reader(hit, 1024) as reader:
            batches = iter(reader)
            served.append(checked_numbers(next(batches)))
            entry.chmod(0o600)
            with entry.open("r+b") as file:
                if self.chance.random() < 0.5:
                    file.truncate(place)
                else:
                    file.seek(place)
                    file.write(self.chance.randbytes(self.chance.choice([8, 100_000])))
            try:
                for batch in batches:
                    served.append(checked_numbers(batch))
            except slotfeed.DataError:
                outcome = "failed"
        assert are(served, OLD if outcome == "went on" else OLD[: sum(map(len, served))])
        self.check(self.load())
        return outcome

    def rest(self):
        self.daemon.table("copy").clear()
        self.daemon.table("saved").save()
        self.daemon.release("cached", wait=True)
