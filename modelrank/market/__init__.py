"""The play-money exchange, which opens markets, fills orders, pays outcomes and audits its books.

*Mana* is the play money, and a winning share pays 1. Every trade is made with a market's *pool* of
YES and NO shares, which the *house* funds. A *native* market moves only through our bets, while a
*mirror* follows the price on another exchange. A *listing* is a market as its source describes it.
A market is open, then closed, then *proposed* once it has an outcome, and at last paid.

- `amm` is the arithmetic of a pool, and `exchange` fills orders with it.
- `listings` opens and updates markets. It calls `legs` to record which markets form one event, and
  `wordings` to follow edits of a question, which `meaning` judges.
- `twins` finds the same question on two exchanges.
- `resolution` proposes, pays and corrects outcomes.
- `audit` rebuilds every balance from the ledger's rows and reports any difference.

Start with `amm`, then `exchange.Account`. Writers work in the caller's transaction, and lock
markets before strategies.
"""
