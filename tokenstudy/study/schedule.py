"""The section that says when Dagster's daemon looks for new data."""

import re
import zoneinfo

from pydantic import field_validator

from tokenstudy.study.fields import Section

# The shape only; Dagster checks the ranges when it loads the study.
_CRON = re.compile(r"@(hourly|daily|weekly|monthly|yearly)|[\d*][\d*/,-]*( +[\w*/,#?-]+){4}")


class ScheduleSpec(Section):
    cron: str
    timezone: str = "UTC"

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        if not _CRON.fullmatch(cron):
            raise ValueError(f'{cron!r} is not a cron expression. Write five fields, such as "0 3 * * *"')
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_a_timezone(cls, name: str) -> str:
        if name not in zoneinfo.available_timezones():
            raise ValueError(f"{name!r} is not a time zone. Write it like Europe/Warsaw")
        return name
