from labkit.spark.settings import from_environment as from_environment
