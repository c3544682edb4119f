"""Settings for the site."""

from modelrank.config.section import Section


class Site(Section):
    pass
