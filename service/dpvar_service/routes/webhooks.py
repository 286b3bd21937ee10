from datetime import datetime
from typing import Annotated, Self

from fastapi import Path, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from dpvar.errors import InputError
from dpvar.read.formats.json_text import parse_json
from dpvar.spec.base import Spec, parse
from dpvar_service.auth import Reader, Writer
from dpvar_service.bodies import SMALL_BODY_BYTES, documented_body, json_bytes, json_content
from dpvar_service.context import ContextDep
from dpvar_service.problems import documented
from dpvar_service.replies import Reply, as_time
from dpvar_service.routes import conventions
from dpvar_service.routes.conventions import BODY_ERRORS
from dpvar_service.webhooks import objection
from dpvar_store.webhooks import WebhookRecord

router = conventions.router("webhooks")


class WebhookSpec(Spec):
    """Where to say that a job has ended."""

    url: Annotated[str, Field(max_length=2000)]
    """On a host that the operator has listed in DPVAR_WEBHOOK_HOSTS."""


class Webhook(Reply):
    """It is sent a signed message whenever one of your tenant's jobs ends."""

    id: str
    """Names it, to delete it."""
    url: str
    """Where the messages go."""
    created_at: datetime
    """When it was made."""
    waiting: int
    """The messages that it has yet to take."""
    tried_at: datetime | None
    """When one was last sent."""
    last_error: str | None
    """Why that failed, or null if it did not."""

    @classmethod
    def of(cls, record: WebhookRecord) -> Self:
        times = {"created_at": as_time(record.created_at), "tried_at": as_time(record.tried_at)}
        return cls.model_validate(vars(record) | times)


class NewWebhook(Webhook):
    """A webhook with its secret, which is shown only this once."""

    secret: str
    """Give it to any Standard Webhooks library, to verify the messages."""


class WebhookList(Reply):
    """Your tenant's webhooks."""

    webhooks: list[Webhook]
    """Oldest first."""


@router.post(
    "/v1/webhooks",
    status_code=201,
    responses={**BODY_ERRORS, **documented(409, 507)},
    openapi_extra=documented_body(json_content(WebhookSpec, {"url": "https://portal.example/hooks/dpvar"})),
)
async def create_webhook(request: Request, context: ContextDep, caller: Writer, _: Reader) -> NewWebhook:
    """Has a message sent whenever one of your tenant's jobs ends. Needs the scopes `read` and `write`."""
    body = await json_bytes(request, SMALL_BODY_BYTES)
    spec = parse(WebhookSpec, parse_json(body, "body", context.settings.limits))
    if reason := objection(spec.url, context.settings.webhook_hosts):
        raise InputError.at("url", reason)
    return NewWebhook.of(await run_in_threadpool(context.store.webhooks.add, caller.tenant, spec.url))


@router.get("/v1/webhooks")
def list_webhooks(context: ContextDep, caller: Writer) -> WebhookList:
    """Lists your tenant's webhooks, with how each last fared. Needs the scope `write`."""
    return WebhookList(webhooks=list(map(Webhook.of, context.store.webhooks.all(caller.tenant))))


@router.delete(
    "/v1/webhooks/{webhook_id}", status_code=204, response_class=Response, responses=documented(404, 507)
)
def delete_webhook(
    webhook_id: Annotated[str, Path(description="The webhook's `id`.")], context: ContextDep, caller: Writer
) -> None:
    """Deletes a webhook, with the messages that wait for it. Needs the scope `write`."""
    context.store.webhooks.delete(caller.tenant, webhook_id)
