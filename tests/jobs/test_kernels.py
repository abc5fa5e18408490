"""The mappers and reducers against plain Python, with the shuffle done by hand."""

from collections import Counter, defaultdict, namedtuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labkit import text
from labkit.jobs import words
from labkit.jobs.cooccurrence import PATTERNS
from labkit.jobs.shuffle import Router
from tests.jobs.oracles import bigram_counts, bigram_frequencies

PIECES = [*"aAb_1,.'\0 \t\x1c", " ", " ", "é", "ÿ", "İ", "\u212a", "\xa0", "\u2028", "’", "ﬁ", "😀"]
PIECES += ["seven77", "eighteen", "ninetieth"]
line = st.lists(st.sampled_from(PIECES), max_size=12).map("".join) | st.text(
    st.characters(codec="utf-8", exclude_characters="\n"), max_size=12
)
# For each mapper, for each of its blocks, some lines.
texts = st.lists(
    st.lists(st.lists(line, max_size=5), min_size=1, max_size=2), min_size=1, max_size=3
)
Pattern = namedtuple("Pattern", "key mapper reducer")
pairs, stripes = Pattern(*PATTERNS["pairs"]), Pattern(*PATTERNS["stripes"])
quick = settings(derandomize=True, deadline=None, max_examples=120, database=None)


def as_blocks(mapper):
    return ["".join(f"{line}\n" for line in block).encode() for block in mapper]


def all_lines(mappers):
    return [line for mapper in mappers for block in mapper for line in block]


def shuffled(pattern, mappers, router, frequency):
    buckets = defaultdict(list)
    for mapper in mappers:
        for bucket, piece in pattern.mapper(as_blocks(mapper), router, frequency):
            buckets[bucket].append(piece)
    return [buckets[bucket] for bucket in sorted(buckets)]


@pytest.mark.parametrize("tokens", text.TOKENIZERS)
@quick
@given(mappers=texts)
def test_word_count_agrees_with_the_tokenizer(tokens, mappers):
    found = words.add_up([words.count_words(as_blocks(mapper), tokens) for mapper in mappers])
    wanted = Counter(word for line in all_lines(mappers) for word in text.TOKENIZERS[tokens](line))
    assert sorted(found.items()) == sorted(wanted.items())


@pytest.mark.parametrize(("pattern", "encoding"), [(pairs, "utf-16-be"), (stripes, "utf-8")])
@quick
@given(mappers=texts, frequency=st.booleans(), reducers=st.integers(1, 3))
@example(mappers=[[["ﬁ 😀 ﬁ ﬁ a"]]], frequency=False, reducers=1)
def test_both_patterns_agree_with_plain_python(pattern, encoding, mappers, frequency, reducers):
    router = Router(pattern.key, reducers, [b"a", b"eighteen"])
    found = [
        item
        for pieces in shuffled(pattern, mappers, router, frequency)
        for item in pattern.reducer(pieces, frequency).items()
    ]
    wanted = (bigram_frequencies if frequency else bigram_counts)(all_lines(mappers))
    assert sorted(found) == sorted(wanted.items())
    if reducers == 1:
        assert found == sorted(found, key=lambda item: [w.encode(encoding) for w in item[0]])


def test_each_pattern_shuffles_its_own_kind_of_record():
    mappers = [[["a b a c a b"]]]
    [[by_pairs]] = shuffled(pairs, mappers, Router(pairs.key, 1), frequency=True)
    assert list(by_pairs.items())[:3] == [(("a", ""), 3), (("a", "b"), 2), (("a", "c"), 1)]
    [[by_stripes]] = shuffled(stripes, mappers, Router(stripes.key, 1), frequency=True)
    assert by_stripes.words.take(by_stripes.left).to_pylist() == ["a", "b", "c"]
    assert (by_stripes.lengths.tolist(), by_stripes.counts.tolist()) == ([2, 1, 1], [2, 1, 1, 1])
