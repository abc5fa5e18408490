"""What labkit needs of PySpark and the JVM that has no public name.

A new release of Spark may change any of it, so it is all kept here. What only a trace needs is
in `labkit.tracing.status`.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def active_context() -> Any:
    """This process's SparkContext, or None. This neither starts Spark nor imports it."""
    pyspark = sys.modules.get("pyspark")
    return pyspark.SparkContext._active_spark_context if pyspark else None


def jvm() -> Any:
    """Py4J's view of the JVM's classes, or None if PySpark has not connected to a JVM."""
    pyspark = sys.modules.get("pyspark")
    return pyspark.SparkContext._jvm if pyspark else None


def setting(sc: Any, key: str, default: str | None = None) -> Any:
    """One of a context's settings. The public `sc.getConf()` would first copy them all."""
    return sc._conf.get(key, default)


def scala_context(sc: Any) -> Any:
    """The JVM's own SparkContext."""
    return sc._jsc.sc()


def read_with(rdd: Any, serializer: Any) -> Any:
    """The same bytes in the JVM, read by another serializer. No Python worker copies them."""
    return type(rdd)(rdd._jrdd, rdd.context, serializer)


@contextmanager
def watching_shuffles(sc: Any, note: Callable[[list[Any], bytes], None]) -> Iterator[None]:
    """For the RDDs defined here, call `note` on each batch of rows, and its uncompressed bytes.

    The tasks of a shuffle call it, and so does `parallelize` on the driver.
    """
    usual = sc._unbatched_serializer

    class Watching(type(usual)):  # type: ignore[misc]
        def dumps(self, rows: list[Any]) -> bytes:
            pickled: bytes = usual.dumps(rows)
            note(rows, pickled)
            return pickled

    sc._unbatched_serializer = Watching()
    try:
        yield
    finally:
        sc._unbatched_serializer = usual


@contextmanager
def broadcasting_local_classes() -> Iterator[None]:
    """Pickle a broadcast here as rows are pickled, so that its class need not be importable."""
    from pyspark import Broadcast, cloudpickle

    def dump(_: Any, value: Any, file: Any) -> None:
        cloudpickle.dump(value, file)
        file.close()

    usual = Broadcast.dump
    Broadcast.dump = dump  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Broadcast.dump = usual  # type: ignore[method-assign]


def connect(gateway: Any = None) -> Any:
    """Have PySpark use this gateway, or the one that it was started with. Returns `jvm()`."""
    from pyspark import SparkContext

    SparkContext._ensure_initialized(gateway=gateway)
    return jvm()


def forget_jvm() -> None:
    """PySpark holds on to its JVM for good, even a dead one. Make it let go."""
    from pyspark import SparkContext

    if sc := active_context():
        sc._jsc = None
        sc.stop()
    if gateway := SparkContext._gateway:
        gateway._gateway_client.is_connected = False
    SparkContext._gateway = SparkContext._jvm = None


def gateway_client(sc: Any) -> Any:
    """Py4J's keeper of the connections to the JVM."""
    return sc._gateway._gateway_client


def accumulator_server(sc: Any) -> Any:
    return sc._accumulatorServer


def python_files(sc: Any) -> list[str]:
    """The names of the archives that the workers import from."""
    return sc._python_includes


def strings(words: list[str]) -> Any:
    """A Java String[]."""
    array = active_context()._gateway.new_array(jvm().String, len(words))
    array[:] = words
    return array


def set_field(owner: Any, name: str, value: Any) -> None:
    """Change a field of an object in the JVM, though it be private or final."""
    jvm().org.apache.commons.lang3.reflect.FieldUtils.writeField(owner, name, value, True)


def set_variable(name: str, value: str) -> None:
    """Change the running JVM's environment."""
    fields = jvm().org.apache.commons.lang3.reflect.FieldUtils
    fields.readField(jvm().System.getenv(), "m", True).put(name, value)


def configure_log(uri: str) -> None:
    """Have the running JVM log as this Log4j file says."""
    jvm().SparkConf(False).initializeLogIfNecessary(False, True)  # or Spark would undo it later
    log4j = jvm().org.apache.logging.log4j.core.config.Configurator
    log4j.reconfigure(jvm().java.net.URI(uri))


def restrict_ui(sc: Any, address: str) -> None:
    """Move a running UI to a free port of `address`, and end its kill links."""
    ui = scala_context(sc).ui().get()
    server = ui.serverInfo().get()
    for connector in server.server().getConnectors():
        connector.stop()
        connector.setHost(address)
        connector.setPort(0)
        connector.start()
        set_field(server, "boundPort", connector.getLocalPort())
    set_field(ui, "publicHostName", address)
    for part in (ui, *_as_list(ui.getTabs())):
        if "killEnabled" in dir(part):
            set_field(part, "killEnabled", False)


def filter_ui(sc: Any, name: str, parameter: str, value: str) -> None:
    """Put a servlet filter, which has one parameter, before every page of a running UI."""
    ui = scala_context(sc).ui().get()
    requests = jvm().java.util.EnumSet.of(jvm().jakarta.servlet.DispatcherType.REQUEST)
    for handler in _as_list(ui.getDelegatingHandlers()):
        handler.addFilter(name, name, jvm().PythonUtils.toScalaMap({parameter: value}))
        handler.prependFilterMapping(name, "/*", requests)
    # For the pages that Spark adds later.
    ui.conf().set("spark.ui.filters", name).set(f"spark.{name}.param.{parameter}", value)


def _as_list(sequence: Any) -> Any:
    return jvm().scala.jdk.javaapi.CollectionConverters.asJava(sequence)


def catalog(spark: Any) -> Any:
    """The JVM's record of the databases and tables, which all of a context's sessions share."""
    return spark._jsparkSession.sharedState().externalCatalog()


def allow_callbacks(sc: Any) -> None:
    """Let the JVM call Python objects. PySpark would do so for a stream, but with no secret."""
    from py4j.java_gateway import JavaObject
    from pyspark.java_gateway import ensure_callback_server_started

    secret = sc._gateway.gateway_parameters.auth_token
    sc._gateway.callback_server_parameters.auth_token = secret
    ensure_callback_server_started(sc._gateway)
    server = JavaObject("GATEWAY_SERVER", gateway_client(sc))
    set_field(server.getCallbackClient(), "authToken", secret)


def forget_table(spark: Any, database: str, table: str) -> None:
    """Drop what a session remembers of a table's files, which may no longer exist."""
    name = jvm().org.apache.spark.sql.catalyst.TableIdentifier(table, jvm().scala.Some(database))
    spark._jsparkSession.sessionState().catalog().refreshTable(name)
