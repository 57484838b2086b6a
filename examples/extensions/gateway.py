"""A provider whose address differs from machine to machine: `treadle -p gateway`."""

import os


def setup(api):
    if url := os.environ.get("GATEWAY_URL"):
        api.provider(
            "gateway",
            wire="openai-chat",
            base_url=url,
            api_key_env="GATEWAY_KEY",
            model="house-model",
            headers={"X-Project": api.session.project.name},
        )
