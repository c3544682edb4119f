"""Writes figures and times for people, so that the terminal and the site show them alike.

`formats` has one function for each kind of value, such as dollars, percents and durations.
`columns` describes a column of a board: its field, heading, explanation and format. Start with
`formats.figure`, on which most of the other formats are built.
"""
