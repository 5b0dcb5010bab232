"""Every table, plot and page that fsldep shows or writes.

| Module        | What it shows                                                    |
| `words`       | Inferred words, as a table, as JSON or as a map                  |
| `explanation` | A parse, with each word's contribution to a vector               |
| `study`       | The results of `compare` and `change`                            |
| `scores`      | One run's scores, on the terminal                                |
| `runs`        | Many runs side by side, from the pooled scores that `rows` gives |
| `summary`     | Their overall scores and paired tests, as `tables`               |
| `plots`       | The same scores, drawn                                           |
| `items`       | Their scores by kind of item, and the items that differ most     |
| `dashboard`   | The layout of the W&B dashboard                                  |

They all print and save through `output`, and their HTML and SVG are in `templates/`.
"""
