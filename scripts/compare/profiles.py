"""How each agent is configured, started and read."""

import json
from dataclasses import dataclass, field


@dataclass
class Profile:
    """How to run one agent. @URL@, @HOME@ and @PROJECT@ are replaced in `env` and `files`."""

    start: list[str]
    resume: list[str]
    ready: str  # on screen once the prompt is drawn
    busy: str  # on screen while a turn runs
    spinner: str = r"\Z"  # what may keep moving after a turn has ended
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # relative to HOME
    resume_keys: list[tuple[str, str]] = field(default_factory=list)  # (wait for this, press that)
    stop: list[str] = field(default_factory=list)


OPENCODE_CONFIG = {
    "model": "mock/scripted",
    "autoupdate": False,
    "share": "disabled",
    "enabled_providers": ["mock"],
    "provider": {
        "mock": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "@URL@/v1", "apiKey": "x"},
            "models": {"scripted": {"reasoning": True, "limit": {"context": 200_000, "output": 32_000}}},
        }
    },
}
CODEX_CONFIG = """\
model = "scripted"
model_provider = "mock"
model_context_window = 200000
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { apps = false, plugins = false, remote_plugin = false, daemon_updates = false, in_app_updates = false }
model_providers.mock = { name = "mock", base_url = "@URL@/v1", wire_api = "responses" }
projects."@PROJECT@".trust_level = "trusted"
"""
CRUSH_MODEL = {"id": "scripted", "name": "scripted", "context_window": 200_000, "default_max_tokens": 32_000}
CRUSH_CONFIG = {
    "options": {"disable_provider_auto_update": True, "disable_default_providers": True, "disable_metrics": True},
    "providers": {"mock": {"type": "openai-compat", "base_url": "@URL@/v1", "api_key": "x", "models": [CRUSH_MODEL]}},
    "models": {size: {"provider": "mock", "model": "scripted"} for size in ("large", "small")},
}
ZEROSTACK_CONFIG = """\
provider = "mock"
model = "scripted"
context_window = 200000
[custom_providers.mock]
provider_type = "openai"
api_style = "completions"
base_url = "@URL@/v1"
api_key_env = "MOCK_KEY"
"""
PROFILES = {
    "opencode": Profile(
        start=[],
        resume=["--continue"],
        ready=r"ctrl\+p",
        busy=r"esc (again to )?interrupt",
        env={f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")},
        files={".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)},
    ),
    "codex": Profile(
        start=[],
        resume=["resume", "--last"],
        ready=r"scripted",
        busy=r"esc to interrupt",
        files={".codex/config.toml": CODEX_CONFIG},
    ),
    "crush": Profile(
        start=["--yolo"],
        resume=["--yolo"],
        ready=r"ctrl\+p",
        busy=r"esc (press again to )?cancel",
        spinner=r".*(Summarizing|Thinking|Generating|Working).*",
        env={"DO_NOT_TRACK": "1"},
        files={".config/crush/crush.json": json.dumps(CRUSH_CONFIG)},
        resume_keys=[(r"ctrl\+p", "C-s"), (r"Scripted reply|Untitled|New Session", "Enter")],
    ),
    "zerostack": Profile(
        start=["--yolo"],
        resume=["--yolo", "--continue"],
        ready=r"scripted",
        busy=r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]",
        env={"MOCK_KEY": "x"},
        files={".config/zerostack/config.toml": ZEROSTACK_CONFIG},
    ),
    "skein": Profile(
        start=["start", "--yes"],
        resume=["start", "--continue", "--yes"],
        ready=r"ctrl\+p",
        busy=r"esc interrupt",
        env={
            "SKEIN_HOME": "@HOME@/skein",
            "SKEIN_MODEL": "openai/scripted",
            "SKEIN_OFFLINE": "1",
            "OPENAI_BASE_URL": "@URL@/v1",
            "OPENAI_API_KEY": "x",
        },
        files={"skein/config.toml": "[providers.openai]\nmodels.scripted.context = 200000\n"},
        stop=["stop"],
    ),
}
