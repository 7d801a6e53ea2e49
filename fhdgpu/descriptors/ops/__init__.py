"""The operations that turn counts into vectors. All devices give the same bits."""
