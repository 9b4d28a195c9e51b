# `mkdocs serve` shows the manual as a site. It needs the `docs` extra.
site_name: tinyiborm
site_dir: build/site
strict: true
hooks: [tools/site_hooks.py]
extra_css: [site.css]
watch: [README.md, CHANGELOG.md]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, search.highlight]

markdown_extensions:
  - tables
  - toc: { permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.highlight
  - pymdownx.superfences

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: |
  /data/
  /source/

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Train and evaluate: usage.md
      - Stop, resume and share a run: runs.md
      - Compare methods: sweeps.md
      - Train on your own task: own-task.md
      - Use a policy in your own loop: own-loop.md
      - Say what a teammate's behaviour is: behaviour.md
      - Write a batched task: batched-task.md
      - Train with partners: partners.md
      - Write a partner for PettingZoo: pettingzoo-partner.md
      - Write your own method: own-method.md
      - Estimate mutual information: estimate-mi.md
      - Port IBORM: porting.md
  - Reference:
      - Commands: reference/commands.md
      - Python: reference/python.md
      - Settings: reference/settings.md
      - metrics.csv: reference/metrics.md
      - Glossary: glossary.md
      - The code's layout: design.md
      - Changelog: changelog.md
  - Methods:
      - IBORM and SMADRON: methods/iborm.md
      - SMADQN: methods/smadqn.md
      - iborm-belief: methods/iborm-belief.md
      - iborm-vib: methods/iborm-vib.md
      - iborm-set: methods/iborm-set.md
      - DQN: methods/dqn.md
      - VDN: methods/vdn.md
      - QMIX: methods/qmix.md
      - PPO: methods/ppo.md
      - A2C: methods/a2c.md
      - A3C: methods/a3c.md
      - DDPG: methods/ddpg.md
      - D4PG: methods/d4pg.md
      - AlphaGo and AlphaGo Zero: methods/alphago.md
  - Tasks and results:
      - Benchmarks: benchmarks.md
      - Navigation: task.md
      - The paper's claims: results.md
      - The paper's settings and ours: presets.md
      - Levers and strangers: reading.md
      - Foraging: foraging.md
      - New partners: new-partners.md
      - Speed: speed.md
  - Course:
      - course.md
      - lessons/01_two_tables.md
      - lessons/02_mlp_and_adam.md
      - lessons/03_dqn.md
      - lessons/04_the_task.md
      - lessons/05_hindsight.md
      - lessons/06_mine.md
      - lessons/07_the_bottleneck.md
      - lessons/08_the_update.md
      - lessons/09_comparing.md
      - lessons/10_policy_gradients.md
      - lessons/11_partners.md
      - lessons/12_your_own.md
      - lessons/contest.md
      - lessons/lecturer.md
