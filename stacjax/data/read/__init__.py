"""From the user's files to a `Record`. `reading.read_record` takes these steps in turn:

sources      opens each file, with its reader from `formats`
variables    lists what the files hold, finding the axes by `conventions`, after the `selection`
alignment    matches each file's grid, levels and units to the model's
resampling   decides which times go into which frame
averaging    reads the values, in one pass
"""
