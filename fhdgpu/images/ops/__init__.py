"""The operations that find an image's object and cut it out. All devices give the same bits."""
