import runpy

from labkit.spark.installation import find_java as find_java

if __name__ == "__main__":
    runpy.run_path(__file__.removesuffix("java.py") + "installation.py", run_name="__main__")
