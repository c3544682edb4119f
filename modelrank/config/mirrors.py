"""Settings for mirrored markets."""

from modelrank.config.section import Section


class Mirrors(Section):
    pass
