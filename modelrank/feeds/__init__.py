"""Outside quotes, facts and news, and users' files, as typed records."""
