"""Start or adopt a quiet local Spark.

`./lab` runs `labkit.spark.installation` before anything is installed, and the workers run
`labkit.spark.daemon`, so this module imports nothing.
"""
