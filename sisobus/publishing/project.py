"""Asking Cloudflare about the project before anything is uploaded, since even a preview is public."""

import httpx2
import msgspec

from sisobus.domain.errors import Refused
from sisobus.domain.names import quoted
from sisobus.domain.teams.state import FrontPage
from sisobus.publishing.account import ACCOUNT, Account
from sisobus.publishing.web import Setback, web_client

NO_PROJECT = 8000007
BAD_TOKEN = frozenset({6003, 6111, 9106, 9109, 10000})
BAD_ACCOUNT = frozenset({7000, 7003})


class _Project(msgspec.Struct):
    production_branch: str
    subdomain: str | None = None


class _Error(msgspec.Struct):
    code: int = 0


class _Answer(msgspec.Struct):
    result: _Project | None = None
    errors: list[_Error] | None = None


def no_project(front_page: FrontPage) -> Refused:
    project, branch = front_page.project, front_page.branch
    return Refused(
        "no_project",
        f"The account has no Pages project {project}. Correct front_page.project in team.yaml, or make it with "
        f"`wrangler pages project create {project} --production-branch {branch} --force`.",
    )


def not_production(front_page: FrontPage, production: str) -> Refused:
    return Refused(
        "preview_deploy",
        f"A deploy to the branch {quoted(front_page.branch)} is only a preview, and leaves the live page as it was. "
        f"Set front_page.branch in team.yaml to the project's production branch, {quoted(production)}.",
    )


def live_url(account: Account, front_page: FrontPage) -> str:
    """Where a deploy would show. PROJECT.pages.dev is someone else's if they had the name first."""
    try:
        with web_client() as web:
            response = web.get(
                f"{account.api}/accounts/{account.id}/pages/projects/{front_page.project}",
                headers={"Authorization": f"Bearer {account.token}"},
            )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Setback(f"Cloudflare's API does not answer ({account.hide(str(error))}). Check the network.") from error
    try:
        answer = msgspec.json.decode(response.content, type=_Answer)
    except msgspec.DecodeError:
        answer = _Answer()
    codes = {error.code for error in answer.errors or ()}
    if NO_PROJECT in codes:
        raise no_project(front_page)
    if codes & BAD_TOKEN or response.status_code in (401, 403):
        raise account.rejected()
    if codes & BAD_ACCOUNT:
        raise Refused("no_account", f"Cloudflare knows no account by the {ACCOUNT} in {account.file}. Copy it again.")
    if not (project := answer.result):
        raise Setback(f"Cloudflare's API answers HTTP {response.status_code}, with no project. Try again later.")
    if project.production_branch != front_page.branch:
        raise not_production(front_page, project.production_branch)
    return front_page.url or f"https://{project.subdomain or f'{front_page.project}.pages.dev'}"
