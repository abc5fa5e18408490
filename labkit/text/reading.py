from labkit.text.files import share_out as share_out
