"""Keep saved tables by name from one run to the next.

Spark leaves a table's files in `spark-warehouse`, but forgets its name unless it runs Hive's
metastore, which is slow to start and admits one process at a time. So the statement that defines
each table is kept in a file beside the data, and each session runs the statements that it finds.
"""

import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from labkit.spark import internals
from labkit.spark.settings import WAREHOUSE
from labkit.support import writing

_DEFINITIONS = "_tables"

_open: WeakKeyDictionary[Any, "Warehouse | None"] = WeakKeyDictionary()


def has_tables() -> bool:
    return any(Path(WAREHOUSE).glob("*/*"))


def open_in(spark: Any) -> None:
    """Give a session the saved tables, and keep those that it saves. Call again for newer ones."""
    sc = spark.sparkContext
    if sc not in _open:
        internals.allow_callbacks(sc)
        place = spark.conf.get("spark.sql.warehouse.dir")
        forgets = spark.conf.get("spark.sql.catalogImplementation") == "in-memory"
        is_here = place.startswith("file:")
        _open[sc] = Warehouse(spark, Path(place[5:])) if forgets and is_here else None
    if warehouse := _open[sc]:
        warehouse.read()


def refresh() -> None:
    """Bring in what other notebooks have saved, if this process has a session."""
    if sc := internals.active_context():
        from pyspark.sql import SparkSession

        with suppress(Exception):  # The JVM may have gone, which the next use of it will tell.
            if warehouse := _open.get(sc):
                warehouse.read()
            elif sc not in _open and (spark := SparkSession.getActiveSession()):
                open_in(spark)


class Warehouse:
    class Java:
        implements = ["org.apache.spark.sql.catalyst.catalog.ExternalCatalogEventListener"]

    def __init__(self, spark: Any, folder: Path) -> None:
        self._spark, self._folder, self._reading = spark, folder, False
        self._known: dict[str, int] = {}
        """For each DATABASE.TABLE in this session, when its definition was written."""
        existed = folder.exists()
        self._catalog = internals.catalog(spark)
        self._catalog.addListener(self)
        if not existed:
            with suppress(OSError):  # Spark has just made it, and will again for a first table.
                folder.rmdir()

    def read(self) -> None:
        """Make the session's tables those that are on the disk."""
        files = (self._folder / _DEFINITIONS).glob("*.json")
        saved = {file.stem: file.stat().st_mtime_ns for file in files}
        for mark in self._folder.glob("*/_SUCCESS"):  # A session that labkit never saw left it.
            name = f"default.{mark.parent.name}"
            if name not in saved and next(mark.parent.rglob("*.parquet"), None):
                saved[name] = mark.stat().st_mtime_ns
        self._reading = True
        try:
            for name in [name for name, when in self._known.items() if saved.get(name) != when]:
                self._forget(name)
            new = sorted(saved.keys() - self._known.keys(), key=saved.__getitem__)
            self._known |= saved
            self._define_all(new)
        finally:
            self._reading = False

    def onEvent(self, event: Any) -> None:
        """The JVM calls this before and after each change to its catalog."""
        kind = event.getClass().getSimpleName()
        if self._reading or not re.fullmatch(r"(\w+Table|DropDatabase)Event", kind):
            return
        database = event.database()
        if kind == "DropDatabaseEvent":
            names = [name for name in self._known if name.startswith(f"{database}.")]
        else:
            tables = [event.name(), *([event.newName()] if kind == "RenameTableEvent" else [])]
            names = [f"{database}.{table}" for table in tables]
        for name in names:
            if self._exists(name):
                self._write(name)
            else:
                self._file(name).unlink(missing_ok=True)
                self._known.pop(name, None)

    def _write(self, name: str) -> None:
        table = self._catalog.getTable(*name.split("."))
        [[statement]] = self._spark.sql(f"SHOW CREATE TABLE {_quoted(name)}").collect()
        definition = {
            "format": 1,
            "statement": statement,
            "managed": table.tableType().name() == "MANAGED",
        }
        writing.write(self._file(name), json.dumps(definition, indent=1))
        self._known[name] = self._file(name).stat().st_mtime_ns

    def _define_all(self, names: list[str]) -> None:
        """A view may need what comes after it, so failures are tried again while any succeed."""
        failed = {}
        for name in names:
            try:
                self._define(name)
            except Exception as error:
                failed[name] = str(error).strip().partition("\n")[0]
        if 0 < len(failed) < len(names):
            return self._define_all(list(failed))
        for name, reason in failed.items():
            logging.getLogger("labkit").warning(f"The saved table {name} was left out: {reason}")

    def _define(self, name: str) -> None:
        database, table = name.split(".", 1)
        place = self._folder / (table if database == "default" else f"{database}.db/{table}")
        if self._exists(name):
            return
        if self._file(name).exists():
            definition = json.loads(self._file(name).read_bytes())
        else:
            statement = f"CREATE TABLE {_quoted(name)} USING parquet"
            definition = {"statement": statement, "managed": True}
        if definition["managed"] and not place.exists():
            return
        self._spark.sql(f"CREATE DATABASE IF NOT EXISTS `{database}`")
        if definition["managed"]:
            # Spark creates no managed table over files that exist, so it starts as external.
            literal = re.sub(r"['\\]", r"\\\g<0>", f"file:{place}")
            self._spark.sql(f"{definition['statement']} LOCATION '{literal}'")
            self._set_type(name, "MANAGED")
        else:
            self._spark.sql(definition["statement"])
        if self._catalog.getTable(database, table).partitionColumnNames().nonEmpty():
            self._spark.catalog.recoverPartitions(_quoted(name))

    def _forget(self, name: str) -> None:
        """Take a table out of this session, and leave its files alone."""
        del self._known[name]
        if self._exists(name):
            internals.forget_table(self._spark, *name.split("."))
            self._set_type(name, "EXTERNAL")
            self._catalog.dropTable(*name.split("."), True, False)

    def _set_type(self, name: str, kind: str) -> None:
        types = internals.jvm().org.apache.spark.sql.catalyst.catalog.CatalogTableType
        table = self._catalog.getTable(*name.split("."))
        internals.set_field(table, "tableType", getattr(types, kind)())

    def _exists(self, name: str) -> bool:
        database, table = name.split(".", 1)
        return self._catalog.databaseExists(database) and self._catalog.tableExists(database, table)

    def _file(self, name: str) -> Path:
        return self._folder / _DEFINITIONS / f"{name}.json"


def _quoted(name: str) -> str:
    return "`{}`.`{}`".format(*name.split(".", 1))
