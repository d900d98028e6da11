from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from approvals.saved.models import Pairing, SavedReply
from approvals.saved.reply_pages import SavedReplies
from approvals.saved.standing_pages import StandingApprovals
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.site import add_links

admin.site.register(SavedReply, SavedReplies)
admin.site.register(Pairing, StandingApprovals)
add_links(Link(_("Saved replies"), "admin:saved_savedreply_changelist", Menu.SET_UP, 15, section="saved"))
