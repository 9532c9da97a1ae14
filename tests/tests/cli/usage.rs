use botq_tests::{Home, Process};

#[tokio::test]
async fn completions_know_the_nested_commands() {
    let home = Home::default();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script =
            Process::run(&mut home.command(["completions", shell])).await.succeeded().stdout;
        assert!(script.contains("botq") && script.contains("concurrency"), "{shell}");
    }
}

#[tokio::test]
async fn a_mistyped_command_line_says_what_was_meant() {
    let home = Home::default();
    let mistakes = [
        ("admin qeue list", "queue"),
        ("work jobs", "PROGRAM"),
        ("work jobs --concurrency 0 -- true", "--concurrency"),
        ("work jobs --lease 10 -- true", "30s"),
        ("serve --listen 7000", "HOST:PORT"),
    ];
    for (line, message) in mistakes {
        Process::run(&mut home.command(line.split(' '))).await.failed(2, message);
    }
}
