# One task over many repositories, with a pull request for each.
# It runs from a copy of Treadle's repository, whose root is the action.
name: Fan out

on:
  workflow_dispatch:
    inputs:
      prompt:
        description: What to do in each repository
        required: true
      repositories:
        description: A JSON list, such as ["owner/one", "owner/two"]
        required: true

permissions:
  contents: read

jobs:
  change:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix:
        repository: ${{ fromJSON(inputs.repositories) }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          repository: ${{ matrix.repository }}
          path: target
          token: ${{ secrets.REPOSITORIES_TOKEN }}
          persist-credentials: false # The agent can read the checkout.

      - id: treadle
        uses: ./
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          working-directory: target
          prompt: ${{ inputs.prompt }}
          model: anthropic/claude-sonnet-5-6
          check: make test
          max-cost: "2"

      - name: Open a pull request
        working-directory: target
        env:
          GH_TOKEN: ${{ secrets.REPOSITORIES_TOKEN }}
          PROMPT: ${{ inputs.prompt }}
          SUMMARY: ${{ steps.treadle.outputs.text }}
        run: |
          git switch --create "treadle/$GITHUB_RUN_ID"
          git add --all
          git diff --cached --quiet ||
            git -c user.name=treadle -c user.email=treadle@example.invalid commit --message "$PROMPT"
          [ -n "$(git log --oneline HEAD --not --remotes)" ] || exit 0
          gh auth setup-git
          git push --set-upstream origin HEAD
          gh pr create --title "${PROMPT:0:70}" --body "$SUMMARY"
