from typing import Annotated

import typer

from monitor.cli.commands.run import ConfigOption


def check(
    config: ConfigOption,
    listen: Annotated[bool, typer.Option("--listen", help="Show what arrives, and how it decodes.")] = False,
    seconds: Annotated[float, typer.Option(min=0, help="How long to listen.")] = 10,
    send_test: Annotated[
        bool, typer.Option("--send-test", help="Send a test to each destination. People will receive it.")
    ] = False,
) -> None:
    """Validate the config, and try the models, broker and destinations. It disturbs no running daemon."""
    if listen and send_test:
        raise typer.BadParameter("--listen only listens; run --send-test by itself")
    from monitor.config.loading import load_config
    from monitor.config.review import review

    settings = load_config(config)
    problems = review(settings)
    print("\n".join(f"FAIL  config    {problem}" for problem in problems) or f"ok    config    {config}")

    from monitor.system.logs import configure_logs

    configure_logs("error")
    if listen:
        from monitor.cli.tools.listen import listen as show_arrivals

        passed = show_arrivals(settings, seconds)
    else:
        from monitor.cli.tools.checks import run_checks

        passed = run_checks(settings, send_test)
    if problems or not passed:
        raise typer.Exit(1)
