"""MovieLens-100K's check figures, which were counted in plain Python, from a config alone."""

import movielens
from harness import records_of


def test_a_time_split_and_a_vocabulary(site):
    daemon = site.configure(top=movielens.config()).start()
    train, valid = (records_of(daemon, "ratings", split=split) for split in ("train", "valid"))
    items = daemon.vocabulary("ratings", "item")
    assert len(train["item"]) == 79_999
    assert (len(items.tokens), items.tokens[:3]) == (1396, [50, 181, 100])
    assert valid["item"].count([1]) == 348
    assert all(valid["item.genres"])  # Those of unknown items too.
    genres = daemon.reader("ratings").vocabulary("item.genres")
    toy_story = train["item.genres"][train["item"].index([items.id(1)])]
    assert list(map(genres.token, toy_story)) == ["Animation", "Children's", "Comedy"]
