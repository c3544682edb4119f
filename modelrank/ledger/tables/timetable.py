"""When the live fleet's strategies and jobs are next due."""

from datetime import datetime

from sqlmodel import Field, SQLModel


class Turn(SQLModel, table=True):
    """The next time at which one strategy or job is due, and the schedule that gave that time."""

    __tablename__ = "timetable"

    task: str = Field(primary_key=True)  # "wakeup/<strategy>" or "job/<name>"
    schedule: str
    due_at: datetime
