"""These also pin what labkit assumes of Spark's events and of PySpark's private names."""

import pickle
import sys
from dataclasses import replace
from operator import add
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql import functions as F

import labkit
from labkit.tracing import draw, outline, source
from labkit.tracing.outline import loops

PNG = b"\x89PNG"


def pairs(sc, n=10):
    return sc.parallelize(range(n), 3).map(lambda x: (x % 4, x))


def test_a_shuffle_job_has_two_linked_stages(sc):
    with labkit.trace("sums") as t:
        pairs(sc).reduceByKey(add, 2).collect()
    first, second = t.stages
    assert t.summary == "sums: 1 job, 2 stages, 1 shuffle"
    assert (first.name, len(first.tasks), first.reads) == ("reduceByKey", 3, "a list")
    assert (second.name, len(second.tasks), second.reads) == ("collect", 2, "a shuffle")
    assert second.parents == {first.id}
    assert t.shuffle_bytes == first.shuffle_bytes > 0
    assert all(t.start - 0.01 <= task.start <= t.start + t.seconds for task in first.tasks)
    assert t._repr_mimebundle_()["image/png"].startswith(PNG)
    assert "reduceByKey: 3 tasks" in repr(pickle.loads(pickle.dumps(t)))


def test_a_transformation_alone_runs_nothing(sc):
    with labkit.trace() as t:
        pairs(sc).reduceByKey(add)
    assert t._repr_mimebundle_() == {"text/plain": "0 jobs, 0 stages, 0 shuffles"}


def test_cached_and_skipped_stages_are_told_apart(sc):
    sums = pairs(sc).reduceByKey(add, 2).cache()
    with labkit.trace() as first:
        sums.count()
    with labkit.trace() as second:
        sums.count()
    sums.unpersist()
    assert [stage.fills_cache for stage in first.stages] == [False, True]
    assert [(s.reads, s.fills_cache) for s in second.stages] == [("the cache", False)]
    assert (second.jobs[0].skipped, second.shuffles) == (1, 0)


def test_driver_bytes_count_results_and_not_bookkeeping(sc):
    numbers = sc.parallelize(range(100_000), 4)
    with labkit.trace() as both:
        with labkit.trace() as small:
            numbers.sum()
        with labkit.trace() as large:
            numbers.collect()
    assert small.driver_bytes == 0
    assert 300_000 < large.driver_bytes == both.driver_bytes < 600_000


def test_lineage_grows_with_a_loop_and_is_cut_by_a_checkpoint(sc):
    def lineages(cut):
        rdd, lengths = pairs(sc), []
        with labkit.trace() as whole:
            for _ in range(4):
                rdd = rdd.map(tuple).reduceByKey(add, 1).cache()
                if cut:
                    rdd.localCheckpoint()
                with labkit.trace() as t:
                    rdd.count()
                lengths.append(t.lineage)
        assert lengths == [job.lineage for job in whole.jobs]
        return lengths

    grown, cut = lineages(cut=False), lineages(cut=True)
    assert grown == sorted(set(grown)) and grown[-1] > 20
    assert cut[1] == cut[-1] < 12


def test_a_loop_is_folded(sc):
    with labkit.trace() as t:
        for _ in range(5):
            pairs(sc).count()
            pairs(sc).collect()
    titles = [title.partition(": ")[2] for title, _ in outline.Outline(t).rows]
    assert titles == ["pairs(sc).count()   × 5", "pairs(sc).collect()   × 5"]


def test_dataframe_exchanges_are_shuffles(spark):
    with labkit.trace() as t:
        spark.range(0, 1000, 1, 2).selectExpr("id % 7 AS k").groupBy("k").count().collect()
    assert t.shuffles == 1 and t.shuffle_bytes > 0 and t.driver_bytes == 0


def test_a_frame_that_is_collected_again_reuses_its_shuffle(spark):
    counts = spark.range(0, 1000, 1, 2).selectExpr("id % 7 AS k").groupBy("k").count()
    counts.collect()
    with labkit.trace() as t:
        counts.collect()
    assert "skipped: output reused -> 14 rows, from an earlier shuffle" in repr(t)


def test_an_error_in_the_block_comes_through(sc):
    with pytest.raises(ZeroDivisionError), labkit.trace():
        _ = 1 / 0


def test_traces_compare_whatever_their_labels(sc):
    with labkit.trace(r"$\nonsense$") as a:
        pairs(sc).count()
    with labkit.trace() as b:
        pass
    picture = labkit.compare(a, b)
    assert picture.stored == f"{a.summary}\n{b.summary}"
    assert repr(picture).splitlines() == [repr(t).splitlines()[0] for t in (a, b)]
    assert picture._repr_png_().startswith(PNG)


def test_partitions_show_sizes_and_first_rows(sc):
    before = sc.parallelize([(0, "$a^$"), (1, "b"), (0, "c")], 2)
    picture = labkit.partitions(before=before, after=before.groupByKey(3), rows=1)
    assert repr(picture).splitlines() == [
        "before: 3 rows in 2 partitions",
        "  partition 0, 1 row: (0, '$a^$')",
        "  partition 1, 2 rows: (1, 'b'), …",
        "after: 2 rows in 3 partitions",
        "  partition 0, 1 row: (0, ['$a^$', 'c'])",
        "  partition 1, 1 row: (1, ['b'])",
        "  partition 2, 0 rows: ",
    ]
    assert picture._repr_png_().startswith(PNG)


@given(st.text("abc", max_size=30))
def test_folding_loses_nothing(text):
    folded = loops(text, str)
    assert "".join("".join(rounds) for rounds in folded) == text
    assert all(len(set(rounds)) == 1 for rounds in folded)


def test_no_more_slots_are_drawn_than_an_executor_has(sc):
    with labkit.trace() as t:
        pairs(sc).count()
    task = t.stages[0].tasks[0]
    assert t.slots == {"driver": sc.defaultParallelism}
    overlapping = [(replace(task, start=n / 10, seconds=1), "red") for n in range(5)]
    assert [len(lane) for lane in draw._lanes(overlapping, 2)] == [3, 2]


def test_a_checkpoint_at_the_end_of_a_round_shortens_the_lineage(sc):
    def lineage(rounds):
        sums = pairs(sc)
        with labkit.trace() as t:
            for _ in range(rounds):
                sums = sums.map(lambda pair: pair).reduceByKey(add, 2).cache()
                total = sums.map(lambda pair: pair).reduceByKey(add, 2)
                sums.checkpoint()
                total.count()
                sums = total
        return t.lineage

    assert lineage(6) < 2 * lineage(1)  # Uncut, it would be five times as long.


def test_local_mode_has_one_executor_which_the_text_does_not_mention(sc):
    with labkit.trace() as t:
        pairs(sc).count()
    assert (t.executors, t.failed_tasks) == ({"driver": 3}, 0)
    assert "executor" not in repr(t)


def test_a_cell_is_quoted_under_an_ipython_that_cannot_number_it(monkeypatch):
    colab = SimpleNamespace(get_ipython=lambda: SimpleNamespace(compile=object()))
    monkeypatch.setitem(sys.modules, "IPython", colab)
    line = source.quote("/tmp/ipykernel_7/123.py", 1, lambda _: "rdd.count()")
    assert line == "line 1: rdd.count()"


def test_sparks_own_names_for_expressions_are_put_in_plain_words(spark):
    counts = spark.range(100).groupBy(F.col("id") % 3).agg(F.count_if(F.col("id") > 5).alias("n"))
    with labkit.trace() as t:
        counts.where("n * 2 > 3").select(F.lit(1)).collect()
    titles = [step.title for step in t.actions[0].steps]
    assert titles[-2:] == ["count_if by an expression", "filter by (an aggregate * 2) > 3"]
