import subprocess


def test_bash_completes_commands_options_and_choices_and_starts_no_hub(own):
    def offered(*words):
        script = f"""eval "$(sisobus completion bash)"; COMP_WORDS=(sisobus {" ".join(words)}); COMP_CWORD={len(words)}
            _sisobus_completion sisobus; echo "${{COMPREPLY[@]}}" """
        return subprocess.check_output(["bash", "-c", script], env=own.env, text=True).split()

    assert offered("task", "cl") == ["claim"]
    assert offered("send", "--ur") == ["--urgent"]
    assert offered("spawn", "ada", "--harness", "co") == ["codex", "command"]
    assert own.refusal("completion", exit=2)["message"] == "Name the shell: bash, zsh, fish."
    assert not (own.folder / "data").exists()


def test_zsh_is_told_which_words_are_paths(own):
    asking = {"_SISOBUS_COMPLETE": "zsh_complete", "COMP_WORDS": "sisobus spawn ada --brief ", "COMP_CWORD": "4"}
    assert own.run(env=asking).stdout.split()[0] == "file"


def test_bash_goes_on_completing_paths(own):
    script = 'eval "$(sisobus completion bash)"; complete -p sisobus'
    assert "-o default" in subprocess.check_output(["bash", "-c", script], env=own.env, text=True)
