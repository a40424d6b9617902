"""The services of docker-compose.yml, with its variables resolved."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[3]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
VARIABLE_PATTERN = re.compile(r"\$\{(\w+):([-?])([^}]*)\}")
SECRETS = {"SPANMILL_SECRET_KEY": "k" * 64, "POSTGRES_PASSWORD": "pg", "REDIS_PASSWORD": "rd"}


def parse_services(variables):
    def resolve_variable(match):
        name, operator, default = match.groups()
        return variables[name] if operator == "?" else variables.get(name, default)

    return yaml.safe_load(VARIABLE_PATTERN.sub(resolve_variable, COMPOSE))["services"]
