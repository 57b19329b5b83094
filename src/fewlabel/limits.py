"""The largest input that is accepted. Sizes are checked from the header, before decoding."""

MAX_PIXELS = 250_000_000
MAX_VOXELS = 2**31  # Over all channels.
MAX_CHANNELS = 64
MAX_CLASSES = 254  # Besides the background. Labels are bytes, and 255 marks "not drawn".
IGNORED = 255
MAX_TRIALS = 10_000
MAX_BOXES = 20_000  # In one image.
