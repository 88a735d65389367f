"""Fake secrets and their harmless lookalikes. They are built at run time, so no scanner finds one in the repository."""

import base64
import json
import random
import string
import textwrap
import uuid
import zlib
from typing import NamedTuple

BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
URL_SAFE = BASE62 + "-_"
HEX = "0123456789abcdef"


class Sample(NamedTuple):
    kind: str
    """Names the sample. The marker that replaces it may use another word."""
    secret: str
    line: str


class _Source(random.Random):
    def text(self, length, alphabet=BASE62):
        return "".join(self.choices(alphabet, k=length))

    def hex(self, length):
        return self.text(length, HEX)

    def number(self, length):
        return str(self.randrange(10 ** (length - 1), 10**length))

    def base64(self, size):
        return base64.b64encode(self.randbytes(size)).decode()

    def uuid(self):
        return str(uuid.UUID(int=self.getrandbits(128), version=4))

    def password(self):
        return f"{self.choice(['Tr0ub', 'c0rrect', 'Wint3r'])}{self.text(5)}{self.choice('&!%^')}{self.number(2)}"

    def checksummed(self):
        """GitHub and npm end a token with the CRC-32 of its random part, in base 62."""
        body = self.text(30)
        return body + "".join(BASE62[zlib.crc32(body.encode()) // 62**place % 62] for place in range(5, -1, -1))

    def key_block(self, label, size):
        lines = [f"-----BEGIN {label} KEY-----", *textwrap.wrap(self.base64(size), 64), f"-----END {label} KEY-----"]
        return "\n".join(lines)


def _url_safe(value):
    return base64.urlsafe_b64encode(json.dumps(value, separators=(",", ":")).encode()).decode().rstrip("=")


def samples(seed) -> list[Sample]:
    source = _Source(seed)
    text, hex_, number = source.text, source.hex, source.number
    openai = base64.b64encode(b"OpenAI").decode()
    claims = _url_safe({"sub": number(10), "iat": int(number(10))})
    discord = base64.b64encode(number(18).encode()).decode()
    rows = [
        ("anthropic-api", f"sk-ant-api03-{text(93, URL_SAFE)}AA", "Use {} for the eval run."),
        ("anthropic-oauth", f"sk-ant-oat01-{text(93, URL_SAFE)}AA", "setup-token printed {}, try that"),
        ("openai", f"sk-proj-{text(74, URL_SAFE)}{openai}{text(74, URL_SAFE)}", "here you go: {}"),
        ("github-classic", f"ghp_{source.checksummed()}", "push with {} please"),
        ("github-fine-grained", f"github_pat_11{text(20)}_{text(59)}", "I made a new one ({})."),
        ("gitlab", f"glpat-{text(20, URL_SAFE)}", "for the mirror use {}"),
        ("aws-id", f"AKIA{text(16, string.ascii_uppercase + '234567')}", "the deploy user is {}"),
        ("aws-secret", source.base64(30), "aws_secret_access_key = {}"),
        ("google-api", f"AIza{text(35, URL_SAFE)}", "maps wants {} now"),
        ("slack-token", f"xoxb-{number(12)}-{number(13)}-{text(24)}", "the bot logs in with {}."),
        ("slack-webhook", f"https://hooks.slack.com/services/T{number(8)}/B{number(10)}/{text(24)}", "post to {}"),
        ("stripe", f"sk_live_{text(99)}", "billing runs on {}, be careful"),
        ("npm", f"npm_{source.checksummed()}", "//registry.npmjs.org/:_authToken={}"),
        ("pypi", f"pypi-AgEIcHlwaS5vcmcC{text(140, URL_SAFE)}", "twine upload -u __token__ -p {} dist/*"),
        ("hugging-face", f"hf_{text(34, string.ascii_letters)}", "log in to the hub with {}"),
        ("tailscale", f"tskey-auth-k{text(10)}CNTRL-{text(33)}", "tailscale up --authkey {}"),
        ("cloudflare", text(40, URL_SAFE), "export CLOUDFLARE_API_TOKEN={}"),
        ("plane", f"plane_api_{hex_(32)}", "Plane gave me {}"),
        ("jwt", f"{_url_safe({'alg': 'HS256', 'typ': 'JWT'})}.{claims}.{text(43, URL_SAFE)}", "my session is {}"),
        ("rsa-key", source.key_block("RSA PRIVATE", 1190), "The server's key:\n{}\nInstall it."),
        ("openssh-key", source.key_block("OPENSSH PRIVATE", 290), "{}"),
        ("postgres-url", text(20), "DATABASE_URL=postgres://shop:{}@db.internal:5432/shop"),
        ("mongodb-url", text(16), "connect to mongodb+srv://app:{}@cluster0.mongodb.net/shop"),
        ("redis-url", hex_(32), "redis-cli -u redis://:{}@cache.internal:6379/0"),
        ("sendgrid", f"SG.{text(22, URL_SAFE)}.{text(43, URL_SAFE)}", "mail goes out with {}"),
        ("twilio", hex_(32), 'TWILIO_AUTH_TOKEN="{}"'),
        ("telegram", f"{number(10)}:AA{text(33, URL_SAFE)}", "BotFather says {}"),
        ("discord", f"{discord}.{text(6, URL_SAFE)}.{text(38, URL_SAFE)}", "start the bot with {}"),
        ("sisobus", f"sb.shop.{hex_(40)}", "join with {}."),
        ("bearer", text(32), "curl -H 'Authorization: Bearer {}' https://shop.internal/orders"),
        ("basic", base64.b64encode(f"ada:{text(12)}".encode()).decode(), "Authorization: Basic {}"),
        ("env-hex", hex_(64), "SESSION_SECRET={}"),
        ("env-password", source.password(), "export DB_PASSWORD='{}'"),
        ("yaml", text(24), "oauth:\n  client_secret: {}\n  scope: read"),
        ("json", hex_(32), '{"api_key": "{}", "region": "eu"}'),
        ("password-flag", source.password(), "mysqldump --password {} shop"),
        ("token-flag", hex_(40), "deploy --token={} --yes"),
        ("sentence", source.password(), "the password is {}, don't share it"),
    ]
    return [Sample(kind, secret, line.replace("{}", secret)) for kind, secret, line in rows]


def harmless(seed) -> list[str]:
    source = _Source(seed)
    text, hex_ = source.text, source.hex
    return [
        f"Resume session {source.uuid()}.",
        f"id: {source.uuid()}",
        f"idempotency_key={source.uuid()}",
        f"Revert commit {hex_(40)}, then {hex_(7)}.",
        f"cloudflare commit: {hex_(40)}",
        f"key: {hex_(40)}",
        f"the key is {hex_(64)}",
        f"cache key {hex_(64)}",
        f"CACHE_KEY={hex_(32)}",
        f"image@sha256:{hex_(64)}",
        f'"integrity": "sha512-{source.base64(64)}"',
        f'"tool_use_id": "toolu_01{text(22)}"',
        f"key=call_{text(24)}",
        f"Reply to m12-{hex_(14)} about JOB-{hex_(6).upper()}.",
        f"ssh-ed25519 {source.base64(51)} ada@laptop",
        "const apiKey = await load()",
        'token = os.environ["X"]',
        "token = tokens.mint(writer.team)",
        "connect(password=password, api_key=settings.api_key)",
        "def log_in(password: str, token: Optional[str] = None):",
        "token = base64.b64encode(raw).decode()",
        "private_key: Ed25519PrivateKey",
        "max_tokens=4096",
        "export GITHUB_TOKEN=$TOKEN",
        "ANTHROPIC_API_KEY=<your key>",
        "API_KEY=your-api-key-here",
        "password: ${{ secrets.DB_PASSWORD }}",
        'curl -H "Authorization: Bearer $TOKEN" http://localhost:8080/a@b',
        "postgres://shop:${DB_PASSWORD}@db/shop",
        "git clone ssh://git@github.com:22/shop/shop.git",
        "PWD=/home/dev/shop",
        "SSH_KEY=~/.ssh/id_ed25519",
        "Pass --password to set one, or --token-file path.",
        "the password is wrong",
        "PASSWORD: must be hashed",
        "Link forgot password to step2.html",
        "No, the password is **wrong** and the old password was wrong!!",
        "The password is base64-encoded, and the token is expired.",
        "The secret: nobody reads the docs. Key: keep it short.",
        "It starts with -----BEGIN " + "PRIVATE KEY----- and goes on for a while.",
        "Le mot de passe est périmé. 密码不对 🙂",
    ]
