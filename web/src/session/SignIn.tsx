import { useSearchParams } from "wouter";
import { api, SESSION_KEY, unwrap } from "../api/client";
import { queryClient } from "../api/queryClient";
import { EmptyState } from "../ui/EmptyState";
import { Form, type Submission, TextField } from "../ui/Form";
import { Note } from "../ui/Note";

export function SignIn({ hasPassword }: { hasPassword: boolean }) {
  const [search, setSearch] = useSearchParams();
  const signIn = async ({ field }: Submission) => {
    const session = await unwrap(api.POST("/api/session", { body: { password: field("password") } }));
    setSearch({}, { replace: true });
    queryClient.setQueryData(SESSION_KEY, session);
  };
  return (
    <EmptyState title="Sign in to Yardarm">
      {search.get("link") === "expired" && (
        <Note tone="warn" role="alert" title="That link has been used or has expired.">
          Each link signs one browser in, once, within the hour.
        </Note>
      )}
      {hasPassword && (
        <Form submitLabel="Sign in" onSubmit={signIn}>
          <TextField
            label="Password"
            name="password"
            type="password"
            autoComplete="current-password"
            required
            autoFocus
          />
        </Form>
      )}
      <p>
        {hasPassword ? "Or run" : "Run"} <code>yardarm open</code> on the yard's computer for a sign-in link.
      </p>
    </EmptyState>
  );
}
