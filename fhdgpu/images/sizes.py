"""Refusing an oversized file before it is decoded."""

from PIL import Image

from .pixels import check_size


def check_header_size(width: int, height: int) -> None:
    """Apply fhdgpu's limit, and Pillow's too: a program that lowers that one expects it to hold for every decoder."""
    check_size(width, height)
    Image._decompression_bomb_check((width, height))
