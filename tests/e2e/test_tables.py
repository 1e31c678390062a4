"""Row tables, against worked examples and a dictionary."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import slotfeed

TOP = 2**64 - 1


def serve(site, top=None, **keys):
    tables = {"t": {"width": 1} | keys, "other": {"width": keys.get("width", 1)}}
    return site.serve(top={"tables": tables} | (top or {})).table("t")


def contents(table):
    keys, rows = table.items(state=True)
    return dict(zip(keys.tolist(), rows.tolist(), strict=True))


def test_growth_stops_at_the_capacity_and_frozen_reads_zeros(site):
    table = serve(site, capacity=2, init_range=1)
    assert table.index([9, 4, 9], grow=True).tolist() == [0, 1, 0]
    with pytest.raises(slotfeed.LimitError, match="table 't': 3 rows would pass the capacity of 2"):
        table.get([5])
    assert table.get([5, 9], frozen=True).tolist() == [[0], table.get([9])[0].tolist()]
    assert (len(table), 5 in table, table.index([5, 4]).tolist()) == (2, False, [-1, 1])
    before = contents(table)
    with pytest.raises(slotfeed.LimitError):
        table.set([9, 5], [[1], [1]])
    assert contents(table) == before


def test_repeated_rows_merge(site):
    table = serve(site)
    table.add([5, 2, 5], [[1], [2], [4]])
    assert contents(table) == {2: [2], 5: [5]}


@pytest.mark.parametrize(
    ("decay", "stepped", "final"),
    [({"l1": 0.2}, 0.2, 0.1), ({"l2": 0.2}, 0.30303, 0.27548), ({}, 0.5, 0.5)],
)
def test_sgd_with_lazy_decay(site, decay, stepped, final):
    table = serve(site, learning_rate=0.5, **decay)
    table.set([7], [[1]])
    for keys in [], [], [7], []:
        table.push(keys, np.ones((len(keys), 1)))
    assert table.get([7]).item() == pytest.approx(stepped, abs=1e-5)
    for _ in range(2):
        table.catch_up()
        assert table.get([7]).item() == pytest.approx(final, abs=1e-5)


def test_initial_values_depend_on_the_seed_and_the_key_alone(site):
    table = serve(site, width=5, state_width=1, init_range=0.5, init_state=3, seed=7)
    rows = table.get([0, TOP, *range(1, 4000)], state=True)
    assert rows[:2, ::4].tolist() == [
        [-0.3897947669029236, -0.16036337614059448],
        [0.2676237225532532, 0.27655261754989624],
    ]
    assert (rows[:, 5] == 3).all()
    assert np.histogram(rows[:, :5], 4, (-0.5, 0.5))[0] == pytest.approx([5001] * 4, rel=0.05)
    table.clear()
    assert (table.get(np.array([-1, 0])) == rows[1::-1, :5]).all()


def test_rows_from_a_dense_source_and_a_height(site):
    site.write("dense", np.arange(6, dtype=np.float32).tobytes())
    table = serve(site, width=2, source="dense")
    assert table.get([2, 0]).tolist() == [[4, 5], [0, 1]]
    with pytest.raises(slotfeed.InvalidError, match="key 3 is not below the height of 3"):
        table.get([3])
    site.write("dense", b"")
    with pytest.raises(slotfeed.DataError, match="cut short of row 1"):
        table.get([1])
    assert len(table) == 2


class Model:
    def __init__(self, width, l1, l2):
        self.width, self.l1, self.l2 = width, l1, l2
        self.rows, self.decayed_to, self.steps = {}, {}, 0

    def row(self, key):
        self.decayed_to.setdefault(key, self.steps)
        return self.rows.setdefault(key, np.zeros(self.width))

    def decay(self, key, rate):
        row = self.rows[key]
        row[:] = np.sign(row) * np.maximum(abs(row) - rate * self.l1, 0) / (1 + rate * self.l2)

    def catch_up(self, key, rate):
        self.decay(key, (self.steps - self.decayed_to[key]) * rate)
        self.decayed_to[key] = self.steps

    def push(self, sums, rate):
        for key, gradient in sums.items():
            self.row(key)
            self.catch_up(key, rate)
            self.rows[key] -= rate * gradient
            self.decay(key, rate)
            self.decayed_to[key] += 1
        self.steps += 1


def sparse_product(chance, keys, width):
    """The arguments of add or push, and what a dense product makes of them."""
    offsets = [0, *sorted(chance.choices(range(len(keys) + 1), k=3)), len(keys)]
    weights = [chance.choice([1, -2, 0.5]) for _ in keys]
    rows = np.array([[chance.randrange(-8, 8) for _ in range(width)] for _ in range(4)])
    distinct = list(dict.fromkeys(keys))
    matrix = np.zeros((4, len(distinct)))
    for bag in range(4):
        for i in range(offsets[bag], offsets[bag + 1]):
            matrix[bag, distinct.index(keys[i])] += weights[i]
    return (keys, rows, offsets, weights), dict(zip(distinct, matrix.T @ rows, strict=True))


@pytest.mark.parametrize(("seed", "l1", "l2"), [(1, 0, 0), (2, 0.25, 0), (3, 0, 0.25)])
def test_any_operations_match_a_dictionary(site, seed, l1, l2):
    table = serve(site, width=3, shards=seed, l1=l1, l2=l2, learning_rate=0.5)
    chance, model = random.Random(seed), Model(3, l1, l2)
    universe = [0, TOP, *(chance.getrandbits(64) for _ in range(300))]
    for _ in range(400):
        keys = chance.choices(universe[: chance.choice([5, 300])], k=chance.randrange(12))
        arguments, sums = sparse_product(chance, keys, 3)
        verb = chance.choice(["get", "set", "add", "push", "push", "index", "sweep"])
        if verb == "get":
            wanted = np.reshape([model.row(key) for key in keys], (-1, 3))
            assert table.get(keys) == pytest.approx(wanted, abs=1e-3)
        elif verb == "set":
            rows = np.arange(3 * len(keys)).reshape(-1, 3)
            table.set(keys, rows)
            for key, row in zip(keys, rows, strict=True):
                model.row(key)[:], model.decayed_to[key] = row, model.steps
        elif verb == "add":
            table.add(*arguments)
            for key, row in sums.items():
                model.row(key)[:] += row
        elif verb == "push":
            table.push(*arguments)
            model.push(sums, 0.5)
        elif verb == "index":
            order = {key: position for position, key in enumerate(model.rows)}
            assert table.index(keys).tolist() == [order.get(key, -1) for key in keys]
        elif chance.random() < 0.05:
            table.clear()
            model = Model(3, l1, l2)
        else:
            table.catch_up()
            table.shrink(0.125)
            for key, row in model.rows.items():
                model.catch_up(key, 0.5)
                row[:] = np.sign(row) * np.maximum(abs(row) - 0.125, 0)
    assert contents(table) == {k: pytest.approx(list(v), abs=1e-3) for k, v in model.rows.items()}


def test_adding_into_a_table_and_into_a_matrix(site):
    table, other = serve(site, width=2), site.connect().table("other")
    keys = np.random.default_rng(1).permutation(60_000)
    rows = np.stack([keys, -keys], 1).astype(np.float32)
    other.set(keys[:40_000], rows[:40_000])
    table.set(keys[20_000:], rows[20_000:])
    table.add_table(other)
    dense = np.ones((60_000, 2), np.float32)
    table.add_to(dense)
    rows[20_000:40_000] *= 2
    assert (dense[keys] == rows + 1).all()
    short = np.ones((59_999, 2), np.float32)
    with pytest.raises(slotfeed.InvalidError, match="not below the matrix's height"):
        table.add_to(short)
    assert (short == 1).all()
    with pytest.raises(slotfeed.InvalidError, match="another table"):
        table.add_table(table)


def test_clients_and_threads_at_once_lose_no_update(site):
    shared = serve(site, {"threads": 4}, width=2, shards=3, learning_rate=1)

    def train(seed):
        table = shared if seed % 2 else site.connect().table("t")
        batches = np.random.default_rng(seed).integers(0, 50_000, (25, 3000))
        for number, keys in enumerate(batches):
            assert (np.ptp(table.get(keys), axis=1) == 0).all()
            table.push(keys, -np.ones((len(keys), 2)))
            if number % 10 == 0:
                table.items()
        return batches.ravel()

    with ThreadPoolExecutor(4) as pool:
        wanted = np.bincount(np.concatenate(list(pool.map(train, range(4)))))
    assert (shared.get(np.arange(len(wanted)), frozen=True)[:, 0] == wanted).all()
    assert shared.describe()["steps"] == 100


def test_a_frozen_table_refuses_writes(site):
    table = serve(site, frozen=True, init_range=1)
    assert (table.get([3]).tolist(), len(table)) == ([[0]], 0)
    with pytest.raises(slotfeed.DeniedError, match="frozen"):
        table.set([3], [[1]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.set([1], [[1, 2, 3]]), "rows of 3 floats do not fit"),
        (lambda t: t.set([1, 2], [[1]]), r"shape \(2, any\)"),
        (lambda t: t.push([1], [[1]]), "give a learning rate"),
        (lambda t: t.push([1], [[1, 2]], learning_rate=1), "do not fit"),
        (lambda t: t.add([1, 2], [[1], [1]], offsets=[0, 3, 2]), "offsets must rise"),
        (lambda t: t.get([1.5]), "whole number"),
        (lambda t: t.get(np.ones(2)), "integers"),
        (lambda t: t.shrink(-1), "amount must be a number from 0"),
        (lambda t: t.add_to(np.ones((2, 1))), "float32"),
        (lambda t: t.save(), 'no "file"'),
    ],
)
def test_wrong_calls_change_nothing(site, call, message):
    table = serve(site, state_width=1)
    with pytest.raises(slotfeed.InvalidError, match=message):
        call(table)
    assert len(table) == 0


def test_rows_count_against_the_memory_limit(site):
    table = serve(site, {"memory_limit": "16MiB"}, width=256)
    with pytest.raises(slotfeed.LimitError, match="memory_limit"):
        for first in range(0, 20_000, 1000):
            table.get(range(first, first + 1000))
    table.clear()
    assert table.get([1]).shape == (1, 256)


def test_a_reload_keeps_tables_and_will_not_drop_their_rows(site):
    table = serve(site)
    table.set([1], [[5]])
    for tables in {}, {"t": {"width": 2}}:
        site.configure(top={"tables": tables})
        assert "tables.t: it has rows" in site.ctl("reload", status=1).stderr
    site.configure(top={"tables": {"t": {"width": 1, "learning_rate": 2, "shards": 5}}})
    site.ctl("reload")
    table.push([1], [[1]])
    assert contents(table) == {1: [3]}
    table.clear()
    site.configure(top={"tables": {"t": {"width": 2}}}).ctl("reload")
    assert site.connect().table("t").get([1]).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "tables.t.width: is required"),
        ({"width": 1, "l1": 1, "l2": 1}, "not both"),
        ({"width": 1, "learning_rate": -1}, "not negative"),
        ({"width": 1, "source": "array.npy"}, "as NumPy's tofile writes"),
        ({"width": 1, "source": "absent"}, "No such file"),
    ],
)
def test_a_wrong_config_names_its_key(site, keys, message):
    np.save(site.folder / "array.npy", np.ones(4, np.float32))
    assert message in site.configure(top={"tables": {"t": keys}}).failure()
