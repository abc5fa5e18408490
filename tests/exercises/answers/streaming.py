from uuid import uuid4

from pyspark.sql import functions as F

from tests.exercises.samples import fair, wasteful, wrong


def scores(ratings):
    return ratings.groupBy("movieId").agg(
        F.count("*").alias("count"), F.avg("rating").alias("mean")
    )


@wrong("film_scores", says="does not work on a stream")
def collects(ratings):
    return ratings.sparkSession.createDataFrame(scores(ratings).collect())


@wrong("film_scores", says="still two ratings")
def drops_repeats(ratings):
    return scores(ratings.select("movieId", "rating").distinct())


def counts(ratings, width, edge="start"):
    windows = ratings.groupBy(F.window("time", width)).count()
    return windows.select(F.col(f"window.{edge}").alias("start"), "count")


@wrong("window_counts", says="fixed at ten")
def ignores_the_width(ratings, width):
    return counts(ratings, "10 minutes")


@wrong("window_counts", says="ends")
def takes_the_end(ratings, width):
    return counts(ratings, width, "end")


@wrong("too_late", says="window is open")
def compares_the_row(deliveries, width, delay):
    dropped, watermark = [], -1
    for times in deliveries:
        dropped += [time for time in times if time < watermark]
        watermark = max(watermark, max(times) - delay)
    return dropped


@wrong("too_late", says="never moves back")
def forgets_the_latest(deliveries, width, delay):
    pairs = zip(deliveries, deliveries[1:])
    return [t for last, times in pairs for t in times if t - t % width + width <= max(last) - delay]


@wrong("final_counts", says="withWatermark")
def discards_the_watermark(ratings, width, delay):
    ratings.withWatermark("time", delay)
    return counts(ratings, width)


@wrong("final_counts", says="swapped")
def swaps_them(ratings, width, delay):
    return counts(ratings.withWatermark("time", width), delay)


@wrong("start_archive", says="lost at the restart")
def starts_afresh(ratings, output, checkpoint):
    return ratings.writeStream.start(output, checkpointLocation=f"{checkpoint}/{uuid4()}")


@wrong("start_archive", says="no Parquet files")
def writes_json(ratings, output, checkpoint):
    return ratings.writeStream.start(output, "json", checkpointLocation=checkpoint)


wrong("count_in_a_hurry", says="wrong")(lambda: 3)
wrong("count_in_a_hurry", says="wrong")(lambda: 2)


@fair("save_batch")
def replaces_its_partition(batch, number, folder):
    writer = batch.withColumn("batch", F.lit(number)).write.partitionBy("batch")
    writer.option("partitionOverwriteMode", "dynamic").parquet(folder, mode="overwrite")


@wrong("save_batch", says="wiped out")
def overwrites_everything(batch, number, folder):
    batch.write.parquet(folder, mode="overwrite")


@wrong("save_batch", says="expected")
def trusts_a_half_written_folder(batch, number, folder):
    batch.write.parquet(f"{folder}/{number}", mode="ignore")


@fair("without_repeats")
def within_the_watermark(ratings, delay):
    key = ["time", "userId", "movieId"]
    return ratings.withWatermark("time", delay).dropDuplicatesWithinWatermark(key)


@wasteful("without_repeats", says="for ever")
def remembers_everything(ratings, delay):
    return ratings.dropDuplicates(["time", "userId", "movieId"])


@wrong("without_repeats", says="new rating")
def leaves_out_the_time(ratings, delay):
    return ratings.withWatermark("time", delay).dropDuplicatesWithinWatermark(["userId", "movieId"])


@wrong("without_repeats", says="expected")
def does_not_wait(ratings, delay):
    return ratings.withWatermark("time", "0 minutes").distinct()


def without_partner(viewings, ratings, times):
    on = F.expr(f"v.userId = r.userId AND v.movieId = r.movieId AND {times}")
    joined = viewings.alias("v").join(ratings.alias("r"), on, "left")
    return joined.where("r.rating IS NULL").select("v.*")


@fair("unrated_viewings")
def names_the_two_sides(viewings, ratings, minutes, delay):
    sides = (side.withWatermark("time", delay) for side in (viewings, ratings))
    return without_partner(*sides, f"r.time BETWEEN v.time AND v.time + INTERVAL {minutes} minutes")


@wrong("unrated_viewings", says="a watermark on each side")
def has_no_watermarks(viewings, ratings, minutes, delay):
    return without_partner(viewings, ratings, "r.time >= v.time")


@wrong("unrated_viewings", says="expected")
def announces_too_soon(viewings, ratings, minutes, delay):
    return names_the_two_sides(viewings, ratings, minutes, "0 minutes")


@wrong("final_counts", says="expected")
def waits_for_the_width(ratings, width, delay):
    return counts(ratings.withWatermark("time", width), width)


@wrong("unrated_viewings", says="still in the state")
def never_forgets_a_rating(viewings, ratings, minutes, delay):
    times = f"r.time BETWEEN v.time AND v.time + INTERVAL {minutes} minutes"
    return without_partner(viewings, ratings.withWatermark("time", delay), times)


@wasteful("start_archive", says="one task")
def writes_one_file_a_batch(ratings, output, checkpoint):
    writer = ratings.coalesce(1).writeStream.format("parquet")
    return writer.start(output, checkpointLocation=checkpoint)


@wrong("start_archive", says="written twice")
def appends_each_batch_by_hand(ratings, output, checkpoint):
    writer = ratings.writeStream.foreachBatch(
        lambda batch, _: batch.write.parquet(output, "append")
    )
    return writer.start(checkpointLocation=checkpoint)


@wrong("final_counts", says="180 seconds")
def takes_any_delay_for_minutes(ratings, width, delay):
    waiting = ratings.withWatermark("time", f"{delay.split()[0]} minutes")
    return waiting.groupBy(F.window("time", width)).count().select("window.start", "count")


@wrong("unrated_viewings", says="expected")
def lets_only_viewings_be_late(viewings, ratings, minutes, delay):
    sides = viewings.withWatermark("time", delay), ratings.withWatermark("time", "0 seconds")
    return without_partner(*sides, f"r.time BETWEEN v.time AND v.time + INTERVAL {minutes} minutes")


@wrong("unrated_viewings", says="expected")
def lets_only_ratings_be_late(viewings, ratings, minutes, delay):
    sides = viewings.withWatermark("time", "0 seconds"), ratings.withWatermark("time", delay)
    return without_partner(*sides, f"r.time BETWEEN v.time AND v.time + INTERVAL {minutes} minutes")


@wrong("window_counts", says="105 minutes")
def starts_afresh_each_hour(ratings, width):
    past = F.minute("time") - F.minute("time") % int(width.split()[0])
    start = F.date_trunc("hour", "time") + F.make_interval(mins=past)
    return ratings.groupBy(start.alias("start")).count()


@wrong("too_late", says="delay: 0")
def takes_0_for_no_delay_given(deliveries, width, delay):
    dropped, watermark = [], -1
    for times in deliveries:
        dropped += [time for time in times if time - time % width + width <= watermark]
        watermark = max(watermark, max(times) - (delay or 5))
    return dropped


@wrong("start_archive", says="keeps no checkpoint")
def chooses_its_own_checkpoint(ratings, output, checkpoint):
    return ratings.writeStream.start(output, checkpointLocation=f"{output}-checkpoint")


@wrong("save_batch", says="expected")
def names_a_batch_by_its_rows(batch, number, folder):
    digest = batch.agg(F.sum(F.hash(*batch.columns))).first()[0]
    batch.write.parquet(f"{folder}/{digest}", mode="overwrite")


@wrong("unrated_viewings", says="expected")
def ignores_the_seconds(viewings, ratings, minutes, delay):
    sides = (side.withWatermark("time", delay) for side in (viewings, ratings))
    times = f"r.time >= v.time AND r.time < v.time + INTERVAL {minutes + 1} minutes"
    return without_partner(*sides, times)


@wasteful("without_repeats", says="one task")
def reads_in_one_task(ratings, delay):
    marked = ratings.coalesce(1).withWatermark("time", delay)
    return marked.dropDuplicates(["time", "userId", "movieId"])
