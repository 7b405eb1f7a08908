import asyncio

from iris_ray.serve.batching import CallBatcher


def test_calls_that_wait_go_together_and_a_failure_or_a_cancellation_harms_no_later_one():
    sent = []

    async def main():
        gate = asyncio.Semaphore(0)

        async def send(numbers):
            sent.append(numbers)
            await gate.acquire()
            return [6 // number for number in numbers]

        async def started(*numbers):
            tasks = [asyncio.create_task(batcher(number)) for number in numbers]
            for _ in range(3):
                await asyncio.sleep(0)
            return tasks

        batcher = CallBatcher(send)
        first, (one, abandoned, three) = await started(0), await started(1, 2, 3)
        abandoned.cancel()
        for _ in range(3):
            gate.release()
        return [*await asyncio.gather(*first, one, three, return_exceptions=True), await batcher(6)]

    failure, *results = asyncio.run(main())
    assert isinstance(failure, ZeroDivisionError) and results == [6, 2, 1]
    assert sent == [[0], [1, 2, 3], [6]]
