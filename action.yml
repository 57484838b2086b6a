name: Treadle
description: Run a coding agent on the checked-out repository, in a sandbox
branding:
  icon: terminal
  color: purple

inputs:
  prompt:
    description: What to do
    required: true
  model:
    description: A model, as provider/model. Give the provider's key in the step's `env`
    required: true
  approval-mode:
    description: What may run. Anything that would need an approval fails the step
    default: full-auto
  check:
    description: A command that must pass before the agent is done
    default: ""
  allow-hosts:
    description: Hosts that commands may reach, separated by spaces
    default: ""
  max-cost:
    description: The most US dollars to spend
    default: ""
  working-directory:
    description: The project's folder
    default: .

outputs:
  status:
    description: done, failed, misconfigured, denied, limit or interrupted
    value: ${{ steps.run.outputs.status }}
  text:
    description: The final answer
    value: ${{ steps.run.outputs.text }}
  events:
    description: The path of the run's JSON lines
    value: ${{ steps.run.outputs.events }}

runs:
  using: composite
  steps:
    - name: Install Treadle and its sandbox
      shell: bash
      run: |
        pipx install "$GITHUB_ACTION_PATH"
        if [ "$RUNNER_OS" = Linux ]; then
          sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap
          # Ubuntu 24.04 restricts user namespaces. Other systems have no such setting.
          sudo sysctl --quiet --ignore kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - name: Run Treadle
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, so that no text of theirs is ever read as shell.
      env:
        PROMPT: ${{ inputs.prompt }}
        MODEL: ${{ inputs.model }}
        MODE: ${{ inputs.approval-mode }}
        CHECK: ${{ inputs.check }}
        HOSTS: ${{ inputs.allow-hosts }}
        MAX_COST: ${{ inputs.max-cost }}
      run: |
        flags=(--json "--model=$MODEL" "--approval-mode=$MODE")
        [ -z "$CHECK" ] || flags+=("--check=$CHECK")
        [ -z "$MAX_COST" ] || flags+=("--max-cost=$MAX_COST")
        read -ra hosts <<<"$HOSTS"
        for host in "${hosts[@]}"; do flags+=("--allow-host=$host"); done

        events=$(mktemp "$RUNNER_TEMP/treadle.XXXXXX")
        code=0
        treadle "${flags[@]}" <<<"$PROMPT" >"$events" || code=$?

        python3 - "$events" <<'PYTHON'
        import json, os, secrets, sys

        result = json.loads(open(sys.argv[1], "rb").readlines()[-1])
        with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as output:
            values = {"status": result["status"], "text": result["text"], "events": sys.argv[1]}
            for name, value in values.items():
                end = secrets.token_hex()
                print(f"{name}<<{end}\n{value}\n{end}", file=output)
        print(json.dumps({key: result[key] for key in ("status", "error", "denied", "cost")}))
        PYTHON
        exit "$code"
