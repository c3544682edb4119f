"""`forecasting-tools` at its leanest. benchmarks.forecast runs it in its own environment.

One call for each question; no research, no summary, no second model to parse, nothing stored.
"""

import asyncio
import sys
import time

from forecasting_tools import (
    BinaryQuestion,
    ForecastBot,
    GeneralLlm,
    PredictionExtractor,
    ReasonedPrediction,
)

WARM_UP, BATCH = 40, 8


class Lean(ForecastBot):
    async def run_research(self, question):
        return ""

    async def _run_forecast_on_binary(self, question, research):
        asked = f"{question.question_text}\nEnd with: Probability: ZZ%"
        reply = await self.get_llm("default", "llm").invoke(asked)
        value = PredictionExtractor.extract_last_percentage_value(reply, 1, 0)
        return ReasonedPrediction(prediction_value=value, reasoning=reply)

    async def _run_forecast_on_multiple_choice(self, question, research):
        raise NotImplementedError

    _run_forecast_on_numeric = _run_forecast_on_multiple_choice


async def seconds_per_question(url, count):
    llm = GeneralLlm("openai/small", base_url=url, api_key="none")
    roles = dict.fromkeys(Lean._llm_config_defaults(), llm)
    bot = Lean(llms=roles, enable_summarize_research=False)

    async def forecast(number):
        for first in range(0, number, BATCH):
            texts = (f"Will event {first + n} happen?" for n in range(BATCH))
            reports = await bot.forecast_questions([BinaryQuestion(question_text=t) for t in texts])
            assert [report.prediction for report in reports] == [0.7] * BATCH

    await forecast(WARM_UP)
    began = time.process_time()
    await forecast(count)
    return (time.process_time() - began) / count


if __name__ == "__main__":
    print(asyncio.run(seconds_per_question(sys.argv[1], int(sys.argv[2]))))
