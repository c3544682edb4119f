from pytest import approx

from modelrank.leaderboard import snapshots


def test_an_address_keeps_its_figures(betting):
    world, settings = betting.world, betting.world.fleet.settings
    world.offer("m")
    betting.bet("a", "m", "YES", 250)
    first = snapshots.refresh(world.ledger, settings, world.clock.now())
    assert snapshots.refresh(world.ledger, settings, world.clock.now()).address == first.address
    world.propose("m", "YES")
    with world.ledger.read() as session:
        assert snapshots.mark(session, settings, world.clock.now()) != first.mark
    second = snapshots.refresh(world.ledger, settings, world.clock.now())
    with world.ledger.read() as session:
        stored = [snapshots.at(session, taken.address) for taken in (first, second)]
        assert snapshots.mark(session, settings, world.clock.now()) == second.mark
        assert snapshots.at(session, "yesterday") is None
    assert [s.boards["window"].models[0].resolved for s in stored] == approx([0, 200])
    curve = stored[1].detail["window"]["models"]["1"]["curve"]
    assert [point["resolved"] for point in curve] == approx([0, 200])
