"""The section that says when Dagster's daemon looks for new data."""

import re
import zoneinfo
from typing import Annotated

from pydantic import AfterValidator

from tokenstudy.study.fields import Section

# The shape only; Dagster checks the ranges when it loads the study.
_CRON = re.compile(r"@(hourly|daily|weekly|monthly|yearly)|[\d*][\d*/,-]*( +[\w*/,#?-]+){4}")


def _check_cron(cron: str) -> str:
    if not _CRON.fullmatch(cron):
        raise ValueError(f'{cron!r} is not a cron expression. Write five fields, such as "0 3 * * *"')
    return cron


def _check_timezone(name: str) -> str:
    if name not in zoneinfo.available_timezones():
        raise ValueError(f"{name!r} is not a time zone. Write it like Europe/Warsaw")
    return name


class ScheduleSpec(Section):
    """The `schedule` section. It may be written as just the cron expression."""

    cron: Annotated[str, AfterValidator(_check_cron)]
    timezone: Annotated[str, AfterValidator(_check_timezone)] = "UTC"
