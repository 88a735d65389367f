# A sisobus team. After a change, run `sisobus team apply`. Paths are relative to this file.
team: "{{team}}"
charter: CHARTER.md
# project: The shop
# code: SHOP

# host: tmux                  # or herdr
# space: "{{team}}"           # the tmux session or herdr workspace

# models:
#   deep: {harness: claude, model: opus}
#   quick: {harness: claude, model: haiku}
#   qwen: {harness: codex, model: qwen3-coder, url: "http://gpu:8000/v1", key_variable: POOL_KEY}
# reasoning_model: deep       # Agent Zero, owners, auditors and architects
# throughput_model: quick     # arms and the other personas

# zero:
#   folder: ~/code/shop

# repositories:
#   shop:
#     path: ~/code/shop
#     gate: make test         # must pass before work lands
#     land: git push origin HEAD:main   # left out: a fast-forward of the base branch
#     max_workspaces: 4
#     protected: [migrations, .github]  # these need a plan that you have approved
# workspaces: workspaces      # left out: in the data folder

# domains:                    # each has at most one owner
#   checkout: {about: Cart and payment, repository: shop}

# limits:
#   agents: 12                # in panes at once
#   context_tokens: 150000    # past this an owner hands off, and Agent Zero restarts
# budgets:                    # in dollars; these are the defaults
#   day: 200                  # the whole team
#   zero: 100                 # Agent Zero, each day
#   owner: 50
#   arm: 25
#   task: 100
# prices:                     # dollars for a million tokens, in place of the list price
#   qwen3-coder: {input: 0.2, output: 0.8}
# owners_spawn_arms: true
# human_only:                 # shell commands and bus actions that wait for you
#   - git push --force
#   - sisobus team dissolve

# kit: ~/code/kit             # your own skills and personas: `sisobus kit new ~/code/kit`
# skills:
#   owner: [skills/release.md]

# tracker: {url: "https://plane.example.com", workspace: acme, project: SHOP}
# companion: {folder: ~/teams/shop}   # an export that is kept current and committed
# browser: {require_screenshot: true}
# front_page: {project: shop-team}    # on Cloudflare Pages, for `sisobus publish`
