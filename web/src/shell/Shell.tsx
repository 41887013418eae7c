import "./shell.css";
import { Route, Switch } from "wouter";
import { CaptainPage, CoordinatorPage, MissingPage, TaskPage } from "../chat/pages";
import { useFreshWaitingReasons } from "../live/chats";
import { useLive } from "../live/store";
import { useLiveUpdates } from "../live/useLiveUpdates";
import { Banners } from "./Banners";
import { OpenOverlay } from "./OpenOverlay";
import { Sidebar } from "./Sidebar";

export function Shell() {
  useLiveUpdates();
  // Nothing is fetched until the stream is open, so that no change can fall between the two.
  const hasYard = useLive((live) => live.yard !== undefined);
  if (hasYard) return <Layout />;
  return (
    <main className="centered">
      <p className="hint connecting" role="status">
        Connecting to the yard…
      </p>
    </main>
  );
}

function Layout() {
  useFreshWaitingReasons();
  return (
    <div className="shell">
      <Sidebar />
      <main className="page">
        <Banners />
        <Switch>
          <Route path="/">
            <CoordinatorPage />
          </Route>
          <Route path="/projects/:id">{({ id }) => <CaptainPage key={id} id={id} />}</Route>
          <Route path="/tasks/:id">{({ id }) => <TaskPage key={id} id={id} />}</Route>
          <Route>
            <MissingPage subject="page" />
          </Route>
        </Switch>
      </main>
      <OpenOverlay />
    </div>
  );
}
