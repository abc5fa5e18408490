from tests.exercises.samples import fair, wasteful, wrong


@fair("late_league")
def counts_conditionally():
    return """select name, sum(case when delay > 15 then 1 else 0 end) as late
        from airlines left join flights using (carrier) group by name order by 2 desc, 1;"""


@fair("late_league")
def counts_in_a_subquery():
    return """SELECT name,
            (SELECT count(*) FROM flights f WHERE f.carrier = a.carrier AND delay > 15) AS late
        FROM airlines a ORDER BY late DESC, name -- {the worst first}"""


@wrong("late_league", says="count(*) counts")
def mends_the_first_fault():
    return """SELECT a.name, count(*) AS late
        FROM airlines a LEFT JOIN flights f ON f.carrier = a.carrier AND f.delay > 15
        GROUP BY a.name ORDER BY late DESC, a.name"""


@wrong("late_league", says="expected")
def lets_the_nulls_through():
    return """SELECT a.name, count(f.delay) AS late
        FROM airlines a LEFT JOIN flights f ON f.carrier = a.carrier
        WHERE f.delay > 15 OR f.carrier IS NULL GROUP BY a.name ORDER BY late DESC, a.name"""


@wrong("late_league", says="as a string")
def forgets_to_return():
    """SELECT name, 0 AS late FROM airlines"""


@wasteful("late_league", says="one task")
def counts_in_one_partition():
    return """WITH flights AS (SELECT /*+ COALESCE(1) */ * FROM flights)
        SELECT name, count_if(delay > 15) AS late
        FROM airlines LEFT JOIN flights USING (carrier) GROUP BY name ORDER BY late DESC, name"""


@wrong("rows_from_not_in", says="be sure")
def finds_the_plane():
    return 1


@wrong("rows_from_not_in", says="wrong")
def finds_every_plane():
    return 5


BUSY = "SELECT tailnum FROM flights WHERE day >= :since AND delay IS NOT NULL"


@fair("idle_planes")
def anti_joins():
    return f"SELECT * FROM planes ANTI JOIN ({BUSY}) USING (tailnum)"


@fair("idle_planes")
def keeps_nulls_out_of_the_list():
    return f"SELECT * FROM planes WHERE tailnum NOT IN ({BUSY} AND tailnum IS NOT NULL)"


@wrong("idle_planes", says="NOT IN is never true")
def lets_a_null_into_the_list():
    return f"SELECT * FROM planes WHERE tailnum NOT IN ({BUSY})"


@wrong("idle_planes", says="N5")
def asks_for_the_last_flight():
    return """SELECT tailnum, seats FROM planes LEFT JOIN flights USING (tailnum)
        GROUP BY ALL HAVING max(CASE WHEN delay IS NOT NULL THEN day END) < :since"""


def excess_over(partition, where="delay IS NOT NULL"):
    return f"""SELECT carrier, avg(excess) AS excess FROM (
            SELECT carrier, delay - avg(delay) OVER (PARTITION BY {partition}) AS excess
            FROM flights WHERE {where})
        GROUP BY carrier"""


@fair("excess_delay")
def subtracts_a_window():
    return excess_over("origin, dest")


@wrong("excess_delay", says="an origin and a destination")
def compares_by_destination():
    return excess_over("dest")


@wrong("excess_delay", says="no row")
def keeps_a_carrier_that_never_arrived():
    return excess_over("origin, dest", "true")


ROUTES = "WITH routes AS (SELECT origin, dest, count(*) AS flights FROM flights GROUP BY ALL)"


def top_by(numbering):
    return f"""{ROUTES} SELECT origin, dest, flights FROM (
        SELECT *, {numbering}() OVER (PARTITION BY origin ORDER BY flights DESC) AS n FROM routes)
        WHERE n < 3"""


@fair("top_destinations")
def counts_the_busier_routes():
    return f"""{ROUTES} SELECT * FROM routes r WHERE 2 >
        (SELECT count(*) FROM routes o WHERE o.origin = r.origin AND o.flights > r.flights)"""


@wrong("top_destinations", says="dense_rank")
def ranks_densely():
    return top_by("dense_rank")


@wrong("top_destinations", says="wrong")
def breaks_ties():
    return top_by("row_number")


@wrong("running_bags", says="came first")
def runs_a_row_at_a_time():
    return [1, 11, 21, 121]


@wrong("running_bags", says="wrong")
def sees_the_whole_partition():
    return [121, 121, 121, 121]


def over_a_week(frame, rows="flights"):
    return f"""SELECT DISTINCT origin, day,
        avg(delay) OVER (PARTITION BY origin ORDER BY day {frame}) AS mean_delay FROM {rows}"""


@wasteful("weekly_delay", says="shuffled")
def frames_the_flights_themselves():
    return over_a_week("RANGE BETWEEN INTERVAL 6 DAYS PRECEDING AND CURRENT ROW")


@wasteful("weekly_delay", says="shuffled")
def joins_each_day_to_its_week():
    return """SELECT d.origin, d.day, avg(delay) AS mean_delay
        FROM (SELECT DISTINCT origin, day FROM flights) d
        JOIN flights f ON f.origin = d.origin AND datediff(d.day, f.day) BETWEEN 0 AND 6
        GROUP BY ALL"""


@wrong("weekly_delay", says="make eight")
def looks_back_seven_days():
    return over_a_week("RANGE BETWEEN 7 PRECEDING AND CURRENT ROW")


@wrong("weekly_delay", says="mean of daily means")
def averages_the_days():
    daily = "(SELECT origin, day, avg(delay) AS delay FROM flights GROUP BY ALL)"
    return over_a_week("RANGE BETWEEN 6 PRECEDING AND CURRENT ROW", daily)


@fair("fleet_report")
def unites_three_queries():
    return """SELECT carrier, ifnull(tailnum, 'unknown') AS plane, count(*) AS flights
            FROM flights GROUP BY carrier, tailnum
        UNION ALL SELECT carrier, 'all', count(*) FROM flights GROUP BY carrier
        UNION ALL SELECT 'all', 'all', count(*) FROM flights"""


@wrong("fleet_report", says="taken for a subtotal")
def calls_every_null_all():
    return """SELECT coalesce(carrier, 'all') AS carrier, coalesce(tailnum, 'all') AS plane,
        count(*) AS flights FROM flights GROUP BY ROLLUP (carrier, tailnum)"""


@wrong("fleet_report", says="wrong")
def makes_a_cube():
    return """SELECT coalesce(carrier, 'all') AS carrier, coalesce(p, 'all') AS plane,
            count(*) AS flights
        FROM (SELECT carrier, coalesce(tailnum, 'unknown') AS p FROM flights)
        GROUP BY CUBE (carrier, p)"""


def grid(where):
    return f"""SELECT carrier, count_if(origin = 'EWR') AS ewr, count_if(origin = 'JFK') AS jfk,
        count_if(origin = 'LGA') AS lga FROM flights WHERE {where} GROUP BY carrier"""


@fair("origin_grid")
def counts_three_times():
    return grid("true")


@wrong("origin_grid", says="AU")
def drops_the_other_airports_first():
    return grid("origin IN ('EWR', 'JFK', 'LGA')")


@wrong("origin_grid", says="even for a count")
def leaves_the_nulls():
    return """SELECT * FROM (SELECT carrier, origin FROM flights)
        PIVOT (count(*) FOR origin IN ('EWR' AS ewr, 'JFK' AS jfk, 'LGA' AS lga))"""


def sessions_where(starts, window="PARTITION BY who ORDER BY moment"):
    return f"""
        WITH pairs AS (SELECT *, lag(moment) OVER ({window}) AS last FROM events),
        numbered AS (SELECT *, sum(if({starts}, 1, 0)) OVER ({window}) AS n FROM pairs)
        SELECT who, min(moment) started, max(moment) ended, count(*) events
        FROM numbered GROUP BY who, n"""


@fair("sessions")
def counts_seconds():
    return sessions_where("last IS NULL OR timestampdiff(SECOND, last, moment) > 60 * :gap")


@fair("sessions")
def uses_sparks_own():
    return """SELECT who, min(moment) AS started, max(moment) AS ended, count(*) AS events
        FROM events GROUP BY who, session_window(moment, concat(:gap, ' minutes'))"""


@wrong("sessions", says="loses the seconds")
def counts_whole_minutes():
    return sessions_where("timestampdiff(MINUTE, last, moment) > :gap")


@wrong("sessions", says="exactly :gap")
def ends_at_the_gap():
    return sessions_where("timestampdiff(SECOND, last, moment) >= 60 * :gap")


@wrong("sessions", says="wrong")
def knows_only_half_an_hour():
    return sessions_where("moment - last > INTERVAL 30 MINUTES")


@wasteful("sessions", says="one task")
def orders_the_whole_log():
    return sessions_where("timestampdiff(SECOND, last, moment) > 60 * :gap", "ORDER BY who, moment")


@wasteful("weekly_delay", says="paired in every way")
def pairs_the_flights():
    return """
        SELECT today.origin, today.day, avg(week.delay) AS mean_delay
        FROM flights today JOIN flights week
        ON today.origin = week.origin AND datediff(today.day, week.day) BETWEEN 0 AND 6
        GROUP BY today.origin, today.day"""


@wasteful("origin_grid", says="shuffled")
def counts_in_a_window():
    counts = (f"count_if(origin = '{at}') OVER own AS {at.lower()}" for at in ("EWR", "JFK", "LGA"))
    return f"""
        SELECT DISTINCT carrier, {", ".join(counts)} FROM flights
        WINDOW own AS (PARTITION BY carrier)"""


@wasteful("sessions", says="paired in every way")
def pairs_the_events():
    return """
        WITH starts AS (
            SELECT a.who, a.moment FROM events a LEFT JOIN events b ON a.who = b.who
            AND b.moment < a.moment AND a.moment - b.moment <= :gap * INTERVAL 1 MINUTE
            GROUP BY a.who, a.moment HAVING count(b.who) = 0
        ), placed AS (
            SELECT e.who, e.moment, e.n, max(s.moment) AS started
            FROM (SELECT who, moment, count(*) AS n FROM events GROUP BY who, moment) e
            JOIN starts s ON s.who = e.who AND s.moment <= e.moment
            GROUP BY e.who, e.moment, e.n)
        SELECT who, started, max(moment) AS ended, sum(n) AS events
        FROM placed GROUP BY who, started"""


@wasteful("sessions", says="more than")
def gives_each_moment_the_latest_start():
    return """
        WITH starts AS (
            SELECT DISTINCT who, moment FROM events e WHERE NOT EXISTS (
                SELECT 1 FROM events p WHERE p.who = e.who
                AND p.moment < e.moment AND e.moment - p.moment <= :gap * INTERVAL 1 MINUTE)
        ), placed AS (
            SELECT e.who, e.moment, e.n, max(s.moment) AS started
            FROM (SELECT who, moment, count(*) AS n FROM events GROUP BY ALL) e
            JOIN starts s ON s.who = e.who AND s.moment <= e.moment GROUP BY ALL)
        SELECT who, started, max(moment) AS ended, sum(n) AS events FROM placed GROUP BY ALL"""


@wasteful("idle_planes", says="a single row")
def lists_every_busy_plane():
    return """SELECT tailnum, seats FROM planes WHERE NOT array_contains(
        (SELECT collect_list(tailnum) FROM flights WHERE delay IS NOT NULL AND day >= :since),
        tailnum)"""


@wasteful("idle_planes", says="a single row")
def joins_a_list_of_every_busy_plane():
    return """SELECT tailnum, seats FROM planes CROSS JOIN (
            SELECT collect_list(tailnum) AS busy FROM flights
            WHERE delay IS NOT NULL AND day >= :since)
        WHERE NOT array_contains(busy, tailnum)"""


@fair("weekly_delay")
def copies_each_day_to_the_seven_that_count_it():
    return """
        WITH daily AS (SELECT origin, day, sum(delay) s, count(delay) n FROM flights GROUP BY ALL),
        copies AS (SELECT origin, date_add(day, k) AS day, k, s, n
            FROM daily CROSS JOIN (SELECT explode(sequence(0, 6)) AS k))
        SELECT origin, day, try_divide(sum(s), sum(n)) AS mean_delay
        FROM copies GROUP BY origin, day HAVING min(k) = 0"""


@wasteful("top_destinations", says="a single list")
def lists_the_flights_to_count_them():
    return """SELECT origin, dest, flights FROM (
        SELECT origin, dest, size(collect_list(1)) AS flights,
            rank() OVER (PARTITION BY origin ORDER BY size(collect_list(1)) DESC) AS place
        FROM flights GROUP BY origin, dest) WHERE place <= 2"""


@wasteful("idle_planes", says="paired in every way")
def looks_for_a_later_flight():
    return """
        WITH done AS (SELECT tailnum, day FROM flights WHERE delay IS NOT NULL),
        last AS (SELECT DISTINCT a.tailnum, a.day
            FROM done a LEFT JOIN done b ON b.tailnum = a.tailnum AND b.day > a.day
            WHERE b.tailnum IS NULL)
        SELECT tailnum, seats FROM planes LEFT JOIN last USING (tailnum)
        WHERE day IS NULL OR day < :since"""


@wrong("sessions", says="expected")
def loses_the_days_of_a_pause():
    units = {"HOUR": 3600, "MINUTE": 60, "SECOND": 1}
    seconds = " + ".join(f"{n} * extract({unit} FROM moment - last)" for unit, n in units.items())
    return sessions_where(f"{seconds} > 60 * :gap")


@wrong("idle_planes", says="N6")
def looks_only_a_month_ahead():
    return f"SELECT * FROM planes ANTI JOIN ({BUSY} AND day < :since + 31) USING (tailnum)"


@wrong("top_destinations", says="EWR")
def keeps_three_at_most():
    return f"""{ROUTES} SELECT origin, dest, flights FROM (
            SELECT *, rank() OVER busiest AS place, row_number() OVER busiest AS n FROM routes
            WINDOW busiest AS (PARTITION BY origin ORDER BY flights DESC))
        WHERE place <= 2 AND n <= 3"""


@wrong("sessions", says="90")
def reads_only_the_minutes_of_the_gap():
    return sessions_where("last IS NULL OR timestampdiff(SECOND, last, moment) > 60 * (:gap % 60)")


@wasteful("late_league", says="a single")
def lists_the_late_flights_to_count_them():
    return """SELECT name, size(collect_list(delay)) AS late
        FROM airlines a LEFT JOIN flights f ON f.carrier = a.carrier AND delay > 15
        GROUP BY name ORDER BY late DESC, name"""


@wasteful("late_league", says="cross join")
def tries_every_airline_on_every_flight():
    return """SELECT name, count_if(a.carrier = f.carrier AND delay > 15) AS late
        FROM airlines a LEFT JOIN flights f ON true GROUP BY name ORDER BY late DESC, name"""


@wasteful("idle_planes", says="largest join")
def pairs_each_planes_flights():
    return """WITH done AS (SELECT tailnum, day FROM flights WHERE delay IS NOT NULL),
        lasts AS (
            SELECT a.* FROM done a LEFT JOIN done b ON b.tailnum = a.tailnum AND b.day > a.day
            WHERE b.tailnum IS NULL)
        SELECT * FROM planes
        ANTI JOIN (SELECT tailnum FROM lasts WHERE day >= :since) USING (tailnum)"""
