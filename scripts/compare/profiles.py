"""How each agent is configured, started and read."""

import json
from dataclasses import dataclass, field

# A tool's name, and its arguments with places for an action's values.
Tool = tuple[str, dict[str, str]]


@dataclass
class Profile:
    """How to run one agent. @URL@, @HOME@ and @PROJECT@ are replaced in `env` and `files`."""

    start: list[str]
    resume: list[str]
    ready: str  # on screen once the prompt is drawn
    busy: str  # on screen while a turn runs
    tools: dict[str, Tool]  # for each kind of action
    no_sandbox: list[str] = field(default_factory=list)  # flags with which nothing is asked
    sandbox: list[str] = field(default_factory=list)  # the same, with commands in the agent's own sandbox
    spinner: str = r"\Z"  # what may keep moving after a turn has ended
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # relative to HOME
    resume_keys: list[tuple[str, str]] = field(default_factory=list)  # (wait for this, press that)
    stop: list[str] = field(default_factory=list)


GREP: Tool = ("grep", {"pattern": "{pattern}", "path": "{path}"})
BASH: Tool = ("bash", {"command": "{command}"})
# For an agent that has no tool to search with.
RIPGREP = "rg -n {pattern} {path}"
PATCH = "apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\nEOF"
# skein's tools have the names and arguments of opencode 1's.
OPENCODE_TOOLS = {
    "read": ("read", {"filePath": "{path}"}),
    "search": GREP,
    "edit": ("edit", {"filePath": "{path}", "oldString": "{old}", "newString": "{new}"}),
    "command": BASH,
}
OPENCODE_ENV = {f"OPENCODE_DISABLE_{name}": "1" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")}
OPENCODE_CONFIG = {
    "model": "mock/scripted",
    "autoupdate": False,
    "share": "disabled",
    "permission": {"external_directory": "allow"},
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
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { apps = false, plugins = false, remote_plugin = false, daemon_updates = false, in_app_updates = false }
model_providers.mock = { name = "mock", base_url = "@URL@/v1", wire_api = "responses" }
# Its sandbox would otherwise make .git and other folders in /tmp, and at times leave them there.
sandbox_workspace_write.exclude_slash_tmp = true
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
        tools=OPENCODE_TOOLS,
        env=OPENCODE_ENV,
        files={".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)},
    ),
    "opencode2": Profile(
        start=[],
        resume=["--continue"],
        ready=r"ctrl\+p",
        busy=r"esc (again to )?interrupt",
        tools={
            "read": ("read", {"path": "{path}"}),
            "search": GREP,
            "edit": ("edit", {"path": "{path}", "oldString": "{old}", "newString": "{new}"}),
            "command": ("shell", {"command": "{command}"}),
        },
        env=OPENCODE_ENV,
        files={".config/opencode/opencode.json": json.dumps(OPENCODE_CONFIG)},
    ),
    "codex": Profile(
        start=[],
        resume=["resume", "--last"],
        ready=r"scripted",
        busy=r"esc to interrupt",
        tools={
            "read": ("exec_command", {"cmd": "cat {path}"}),
            "search": ("exec_command", {"cmd": RIPGREP}),
            "edit": ("exec_command", {"cmd": PATCH}),
            "command": ("exec_command", {"cmd": "{command}"}),
        },
        no_sandbox=["--sandbox", "danger-full-access"],
        sandbox=["--sandbox", "workspace-write"],
        files={
            ".codex/config.toml": CODEX_CONFIG,
            # Without this, a process that only looks for updates would count against it.
            ".codex/app-server-daemon/settings.json": json.dumps({"updater": {"autoUpdateEnabled": False}}),
        },
    ),
    "crush": Profile(
        start=[],
        resume=[],
        ready=r"ctrl\+p",
        busy=r"esc (press again to )?cancel",
        tools={
            "read": ("view", {"file_path": "{path}"}),
            "search": GREP,
            "edit": ("edit", {"file_path": "{path}", "old_string": "{old}", "new_string": "{new}"}),
            "command": ("bash", {"command": "{command}", "description": "Log the edit"}),
        },
        no_sandbox=["--yolo"],
        spinner=r".*(Summarizing|Thinking|Generating|Working).*",
        env={"DO_NOT_TRACK": "1"},
        files={".config/crush/crush.json": json.dumps(CRUSH_CONFIG)},
        resume_keys=[(r"ctrl\+p", "C-s"), (r"Scripted reply|Untitled|New Session", "Enter")],
    ),
    "zerostack": Profile(
        start=[],
        resume=["--continue"],
        ready=r"scripted",
        busy=r"[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]",
        tools={
            "read": ("read", {"path": "{path}"}),
            "search": GREP,
            "edit": ("edit", {"path": "{path}", "block": "<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE"}),
            "command": BASH,
        },
        no_sandbox=["--yolo"],
        env={"MOCK_KEY": "x"},
        files={".config/zerostack/config.toml": ZEROSTACK_CONFIG},
    ),
    "hax": Profile(
        start=[],
        resume=["--continue"],
        ready=r"❯",
        busy=r"\A(?![\s\S]*❯\s*\Z)",  # the screen does not end in an empty prompt
        tools={
            "read": ("read", {"path": "{path}"}),
            "search": ("bash", {"command": RIPGREP}),
            "edit": ("edit", {"path": "{path}", "old_string": "{old}", "new_string": "{new}"}),
            "command": BASH,
        },
        env={
            "HAX_PROVIDER": "openai-compatible",
            "HAX_OPENAI_BASE_URL": "@URL@/v1",
            "HAX_MODEL": "scripted",
            "HAX_CONTEXT_LIMIT": "200000",
            "HAX_CATALOG_URL": "",
        },
    ),
    "skein": Profile(
        start=["start"],
        resume=["start", "--continue"],
        ready=r"ctrl\+p",
        busy=r"esc interrupt",
        tools=OPENCODE_TOOLS,
        no_sandbox=["--yes"],
        sandbox=["--auto"],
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
