from labkit.paths import log_folder as log_folder
