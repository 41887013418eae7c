import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Dialog } from "./Dialog";
import { ErrorNote } from "./Note";

type Props = { action: () => Promise<unknown>; title?: string; children: ReactNode };

/** A button that asks the server for one thing, and has no room beside it for a refusal. */
export function ActionButton({ action, title, children }: Props) {
  const { mutate, isPending, error, reset } = useMutation({ mutationFn: action });
  return (
    <>
      <button
        type="button"
        className="button"
        title={title}
        aria-disabled={isPending}
        onClick={() => isPending || mutate()}
      >
        {children}
      </button>
      {error && (
        <Dialog title="That did not work" onClose={reset}>
          <ErrorNote error={error} />
        </Dialog>
      )}
    </>
  );
}
