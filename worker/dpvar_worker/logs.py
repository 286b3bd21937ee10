"""Structured logs on standard error. They carry ids and never counts."""

import logging
import sys
import traceback
from typing import Literal, TypeAlias

import structlog
from structlog.typing import EventDict, Processor

LogLevel: TypeAlias = Literal["debug", "info", "warning", "error"]
LogFormat: TypeAlias = Literal["auto", "json", "text"]


def logger(name: str) -> structlog.stdlib.BoundLogger:
    return structlog.stdlib.get_logger(name)


def configure(level: LogLevel, style: LogFormat) -> None:
    """Sends our events and those of libraries through one format: text on a terminal, or else JSON lines."""
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_exception,
    ]
    formatter = structlog.stdlib.ProcessorFormatter
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *common, formatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    as_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    render = (
        structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
        if as_text
        else structlog.processors.JSONRenderer()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(foreign_pre_chain=common, processors=[formatter.remove_processors_meta, render])
    )
    # Libraries stay at warnings whatever the level, since their debug output can hold the data itself.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("dpvar").setLevel(level.upper())


def _describe_exception(_: object, __: str, event: EventDict) -> EventDict:
    """Gives an exception's type and stack, and withholds its message, which may quote a count."""
    info = event.pop("exc_info", None)
    error = info if isinstance(info, BaseException) else info[1] if isinstance(info, tuple) else None
    if info and (error := error or sys.exception()):
        event["error"] = type(error).__qualname__
        event["stack"] = "".join(traceback.format_tb(error.__traceback__))
    return event


def cause_of(error: BaseException) -> str:
    """The first line of what lay behind a failure to connect. Only for errors of infrastructure."""
    cause = error.__cause__ or error
    return f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0][:300]}"
