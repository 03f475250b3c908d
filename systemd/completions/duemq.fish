duemq completions fish | source
