from labkit.grading.assignment import scripts

NAMES, script = scripts.NAMES, scripts.built_in
