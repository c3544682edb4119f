"""The parts of `publish`: finding the pages, telling which changed, and writing the folder."""
